"""`xbench check` as an assertion, for pytest."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from xbench.leaderboard.gate import check
from xbench.leaderboard.rules import load_rules
from xbench.leaderboard.terminal import one_line

__all__ = ["assert_no_regression"]


def assert_no_regression(
    results: str | os.PathLike[str],
    baseline: str | os.PathLike[str] | None = None,
    rules: str | os.PathLike[str] | None = None,
    **overrides: Any,
) -> None:
    """Fail with the check's summary. `overrides` are a rules file's keys, such as `tolerance`."""
    __tracebackhide__ = True
    allowed = load_rules(Path(rules) if rules else None, **overrides)
    verdict = check(Path(results), Path(baseline) if baseline else None, allowed)
    if not verdict.passed:
        raise AssertionError("\n".join([verdict.text(), *map(one_line, verdict.notes)]))
