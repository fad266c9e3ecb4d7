"""What the hub and URL sources share: giving up quickly when there is no network."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from xbench.errors import UsageError

FIRST_ANSWER_SECONDS = 5.0

Result = TypeVar("Result")


class Unavailable(UsageError):
    """A source cannot supply its data, though another one might."""


def is_offline() -> bool:
    flags = (os.environ.get(name, "") for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"))
    return any(flag.casefold() in ("1", "true", "yes", "on") for flag in flags)


def promptly(request: Callable[[], Result]) -> Result:
    """The result of `request`, or TimeoutError after a few seconds.

    A thread is needed because socket timeouts cover neither name look-ups nor libraries' retries.
    """
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(request())
        except Exception as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(FIRST_ANSWER_SECONDS)
    if not future.done():
        raise TimeoutError(f"no answer in {FIRST_ANSWER_SECONDS:g} seconds")
    return future.result()
