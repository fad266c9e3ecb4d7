"""xbench: which explainer to trust for a model and a task, how surely and at what cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from xbench.errors import UsageError
from xbench.version import __version__ as __version__

if TYPE_CHECKING:
    from xbench.api import Explainer, explain, load, run

__all__ = ["Explainer", "UsageError", "explain", "load", "run"]


def __getattr__(name: str) -> Any:
    # Imported late, so that `xbench --help` pays for neither pandas nor torch.
    if name in __all__:
        from xbench import api

        return getattr(api, name)
    raise AttributeError(f"module 'xbench' has no attribute {name!r}")
