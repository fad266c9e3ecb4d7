"""Validation of what users write in YAML files and after an explainer's name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from xbench.errors import UsageError

Schema = TypeVar("Schema", bound=BaseModel)
# A number of samples, steps or rounds. Beyond the limit, a run would never end.
Budget = Annotated[int, Field(gt=0, le=1_000_000)]


class Settings(BaseModel):
    """Immutable settings that reject unknown keys, so that a typo cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def validate(schema: type[Schema], values: Mapping[str, Any], origin: str) -> Schema:
    """Build `schema` from `values`, or say which key in `origin` is wrong and why."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        # For a setting that takes several types, pydantic adds the one that it tried.
        key = ".".join(str(part) for part in problem["loc"] if part != "constrained-int")
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = f"'{key}' is not a known key. Correct its spelling or remove it."
        elif problem["type"] == "missing":
            message = f"'{key}' is missing. Add it."
        elif key and not isinstance(problem["input"], Mapping):
            message = f"'{key}' cannot be {problem['input']!r}. {reason}."
        else:
            message = (f"in '{key}', " if key else "") + reason
        raise UsageError(f"{origin}: {message}") from error
