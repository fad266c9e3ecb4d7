"""What `xbench check` allows."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeFloat, model_validator

from xbench.errors import UsageError
from xbench.settings import Settings, validate
from xbench.yaml_files import read_yaml


class CheckRules(Settings):
    """The keys of a rules file."""

    # How much worse an example's score may get or, in a paired test, the mean.
    tolerance: NonNegativeFloat = 0.001
    tolerances: dict[str, NonNegativeFloat] = Field(default_factory=dict)  # By metric.
    # The share of examples that may exceed the tolerance, as long as the mean does not.
    outliers: float = Field(default=0.0, ge=0, le=1)
    # The worst mean allowed, by "metric" or "explainer/metric".
    floors: dict[str, float] = Field(default_factory=dict)
    paired: bool = False
    # The chance that the paired tests, all together, fail a model that is as good.
    alpha: float = Field(default=0.01, gt=0, lt=1)

    @model_validator(mode="after")
    def _floors_name_metrics(self) -> CheckRules:
        if "" in self.floors:
            raise ValueError("A floor names no metric. Write it like comprehensiveness=0.3.")
        return self

    def tolerance_for(self, metric: str) -> float:
        return self.tolerances.get(metric, self.tolerance)


def each_once(what: str, limits: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The limits by name. A second one for a name would silently replace the first."""
    found: dict[str, float] = {}
    for name, value in limits:
        if name in found and found[name] != value:
            whose = f" for {name}" if name else ""
            raise UsageError(
                f"{what}{whose} is given twice, as {found[name]:g} and {value:g}. Keep only one."
            )
        found[name] = value
    return found


def load_rules(path: Path | None = None, **overrides: Any) -> CheckRules:
    """The file's rules, if there is one, with those `overrides` that are not None on top."""
    rules = validate(CheckRules, read_yaml(path), str(path)) if path else CheckRules()
    values = rules.model_dump()
    for name, value in overrides.items():
        if value is not None:
            values[name] = values.get(name, {}) | value if isinstance(value, dict) else value
    return validate(CheckRules, values, "The check's options")
