"""Pickling a user's objects for the workers of the same run. Nothing pickled is ever stored."""

from __future__ import annotations

import io
import pickle
from typing import Any

import cloudpickle
from transformers.utils import output_capturing

from xbench.models import Model


def pack(thing: Any, model: Model | None = None) -> bytes:
    """What it holds of `model` is left out, since each worker has its own."""
    places = {id(part): place for place, part in enumerate(_left_out(model))}

    class Packer(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            return places.get(id(part))

    Packer(file := io.BytesIO()).dump(thing)
    return file.getvalue()


def unpack(packed: bytes, model: Model | None = None) -> Any:
    parts = _left_out(model)

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return parts[place]

    return Unpacker(io.BytesIO(packed)).load()


def _left_out(model: Model | None) -> list[Any]:
    # The hooks by which a loaded model returns attentions must reach the worker's own collector.
    parts = [getattr(output_capturing, "_active_collector", output_capturing)]
    if model:
        parts += [
            model,
            model.engine,
            model.target,
            *model.module.modules(),
            *model.module.parameters(),
        ]
    return parts
