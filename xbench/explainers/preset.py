"""A named preset: a method, what it needs, and its default settings."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, PositiveInt

from xbench import catalogue
from xbench.kinds import KINDS
from xbench.settings import Settings, validate


class Preset(Settings):
    description: str
    source: str = ""
    # For papers: the name that a table prints, and the work to cite. Neither enters a key.
    display_name: str = ""
    citation: str = ""
    # `module:name` of a function, or of a class whose instances have `fit`.
    method: str
    # What keys call the method. Set it to the old `method` if that has to move.
    method_id: str | None = None
    # Raise it whenever the method's scores change, so that stored ones are not served. To keep the
    # old one as `name@1`, list what it does differently under `earlier: {1: ...}`.
    version: PositiveInt
    # What keys call the version, if later ones give the same scores on any given model.
    key_version: PositiveInt | None = None
    # The floor is what chance earns, and a control what some trivial rule does. Neither competes.
    role: Literal["floor", "control"] | None = None
    # The kinds of model that it explains.
    kinds: tuple[str, ...] = Field(default_factory=lambda: tuple(KINDS))
    # Names from `needs.NEEDS`.
    needs: tuple[str, ...] = ()
    # Whether a score can be evidence against the target.
    signed: bool = True
    # How a word's score is made from its tokens', if the method cannot leave that to the protocol.
    pooling: Literal["sum", "mean", "max"] | None = None
    # Whether the scores depend on the run's seed.
    seeded: bool = False
    # One example fills a CPU's batches, so progress and cost are counted per example there.
    one_at_a_time: bool = False
    # Its own arithmetic grows with the square of a text's length, which an estimate must know.
    quadratic: bool = False
    # The metrics that measure nearly what the method computes, on which tables mark it.
    favoured_by: tuple[str, ...] = ()
    # Shown whenever the explainer runs: where it knowingly differs from its source.
    departures: tuple[str, ...] = ()
    settings: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    # Settings that came after this version, at the value that it implied. Keys leave those out.
    implied: dict[str, Any] = {}  # noqa: RUF012


def load_preset(name: str) -> Preset:
    return validate(Preset, catalogue.read_preset(name), f"The preset {name}")
