"""The two ways in which a command fails, and help with wording them."""

from __future__ import annotations

import difflib
import os
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UsageError(ValueError):
    """Bad usage or input, such as an unknown name or a file that cannot be read.

    The message names the cause and the way out. On the command line it gives exit status 2.
    """


class RunError(RuntimeError):
    """Valid work that could not be finished (exit status 1)."""


class TrainingFailed(RunError):
    """A training that ran to its end, and gave no usable model."""


def unknown(kind: str, name: str, known: Iterable[str], way_out: str = "") -> UsageError:
    """The error for a name that is not in `known`, with the closest one as a suggestion."""
    names = sorted(known)
    # Swapped letters are the likeliest slip: sts2 means sst2, and not stsb.
    close = [one for one in names if sorted(one) == sorted(name.lower())]
    close = close or difflib.get_close_matches(name.lower(), names, n=1)
    suggestion = f" Did you mean '{close[0]}'?" if close else ""
    way_out = way_out or f"Choose from: {', '.join(names) or 'none'}."
    return UsageError(f"Unknown {kind} '{name}'.{suggestion} {way_out}")


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn whatever a user's code or a library raises into one message."""
    try:
        yield
    except (UsageError, RunError):
        raise
    except Exception as error:
        raise RunError(
            f"{culprit} failed with {type(error).__name__}: {first_line(error)} "
            "(XBENCH_DEBUG=1 shows the traceback)"
        ) from error


def show_traceback() -> None:
    """Print the traceback of the error that is being handled, if XBENCH_DEBUG is set."""
    if os.environ.get("XBENCH_DEBUG"):
        traceback.print_exc()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
