"""Every formula by which a stored result or a cached folder is named.

Users' folders hold keys from these formulas, so none may change. A new input must be left out of
its key for as long as it has the value that earlier releases implied. `tests/release` checks this.
"""

from __future__ import annotations

from collections.abc import Sequence

from xbench.identity.hashing import content_key


def named_model(model: str, classes: Sequence[str]) -> str:
    """A model together with its class names, which is the `model_key` of a score."""
    return content_key(model, classes)
