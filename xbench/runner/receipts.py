"""Answering a run again without planning it, and so without torch or the model.

A finished run leaves a receipt in the cache: what it read, by content, which shards hold its
results, and its answer. While all of that is unchanged, the same request has the same answer.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from xbench.console import note
from xbench.files import write_whole
from xbench.identity.cache import cache_path
from xbench.identity.hashing import content_key
from xbench.identity.inputs import Inputs, file_state, state_of
from xbench.runner.options import Options
from xbench.runner.selection import Selection
from xbench.store.schema import FAILURES
from xbench.store.series import Store
from xbench.store.shards import read_table, shard_paths

# The variables that decide where a name leads start with one of these.
_VARIABLES = ("XBENCH_", "HF_", "HOME")


class Receipt:
    """That of one request. There is none for objects that are passed from Python."""

    def __init__(self, explainers: Sequence[Any], tasks: Sequence[Any], options: Options) -> None:
        self._out, self._path = options.out, None
        named = [*explainers, *tasks, *options.metrics, options.model, options.fit_task]
        are_names = all(isinstance(one, str | os.PathLike | None) for one in named)
        if are_names and not options.force and options.budget is None:
            with suppress(TypeError):
                asked = vars(options) | {"columns": asdict(options.columns)}
                request = json.dumps([explainers, tasks, asked], default=os.fspath)
                self._path = cache_path("receipts", f"{content_key(request, _setting())}.json")

    @property
    def is_possible(self) -> bool:
        return self._path is not None

    def answer(self) -> Selection | None:
        """The earlier answer, if it still holds. The store then records this run like any other."""
        started = time.perf_counter()
        try:
            kept = json.loads(self._path.read_bytes()) if self._path else None
            if not kept or kept["shards"] != self._shards(kept["keys"]):
                return None
        except (OSError, ValueError):
            return None
        if any(state_of(kind, name) != state for kind, name, state in kept["inputs"]):
            return None
        selection, store = Selection(**kept["selection"]), Store(self._out)
        for message in selection.notes:
            note(message)
        store.asked += kept["record"]["series"]
        costs = {"seconds": time.perf_counter() - started, "forward_rows": 0}
        store.record_run(kept["record"] | costs | {"peak_memory_bytes": None})
        return selection

    def keep(self, inputs: Inputs, store: Store, selection: Selection) -> None:
        """Unless something that was read cannot be checked, or a failure is to be tried again."""
        if self._path is None or None in inputs.values():
            return
        reasons = read_table([self._out], "scores", ["reason"], selection.keys)["reason"]
        if any(reason.startswith(FAILURES) for reason in reasons.unique().drop_null().to_pylist()):
            return
        kept = {
            "inputs": [[*read, state] for read, state in inputs.items()],
            "keys": store.keys,
            "shards": self._shards(store.keys),
            "selection": asdict(selection),
            "record": store.record,
        }
        with suppress(OSError):  # The run has succeeded, and its rerun will merely be slower.
            write_whole(self._path, json.dumps(kept))

    def _shards(self, keys: Mapping[str, Sequence[str]]) -> str:
        paths = (p for table, own in keys.items() for p in shard_paths(self._out, table, (*own,)))
        return content_key([(path.name, file_state(path)) for path in paths])


def _setting() -> list[Any]:
    """What a request's meaning depends on, besides the files that it reads."""
    variables = {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)}
    return [os.getcwd(), variables, _software()]


@cache
def _software() -> str:
    """xbench's own code, and the versions of Python and of every installed package."""
    code = [file_state(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    packages = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    return content_key(code, sys.version, sorted(packages))
