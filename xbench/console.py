"""Notes and progress bars. Both go to standard error, which leaves standard output to results."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

# Control characters other than tab and newline, bidirectional overrides, and undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WITHHELD: ContextVar[list[str] | None] = ContextVar("withheld", default=None)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def note(message: str) -> None:
    """Tell the user something without disturbing a running bar."""
    if (notes := _WITHHELD.get()) is None:
        tqdm.write(printable(message), file=sys.stderr)
    else:
        notes.append(message)


@contextmanager
def withheld() -> Iterator[list[str]]:
    """Collect this thread's notes instead of showing them, and draw no bars."""
    notes: list[str] = []
    token = _WITHHELD.set(notes)
    try:
        yield notes
    finally:
        _WITHHELD.reset(token)


def progress(description: str, total: int, unit: str, done: int = 0) -> tqdm:
    """A bar with the time remaining. In a log it is redrawn twice a minute."""
    return tqdm(
        desc=printable(description),
        total=total,
        initial=done,
        unit=unit,
        file=sys.stderr,
        leave=False,
        **({} if _WITHHELD.get() is None else {"disable": True}),
        dynamic_ncols=True,
        delay=1,
        smoothing=0.05,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
    )
