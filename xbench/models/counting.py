"""Counting an explainer's passes, whether it makes them through `Model` or on the module itself."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from torch import Tensor

from xbench.models.engine import Engine
from xbench.models.network import Network
from xbench.models.patching import replaced_method

_is_counted = ContextVar("is_counted", default=False)


@contextmanager
def counted(network: Network, rows: int = 0) -> Iterator[None]:
    """Whatever passes are made inside stand for `rows`."""
    network.forward_rows += rows
    token = _is_counted.set(True)
    try:
        yield
    finally:
        _is_counted.reset(token)


class _DirectPasses:
    """Hooks for the module and for its body. A call of the one that calls the other counts once."""

    def __init__(self, network: Network | None) -> None:
        self._network, self._depth = network, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _DirectPasses, (None,)  # A copy of the module must not drag the network along.

    def before(self, _module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._depth += 1
        if self._network and self._depth == 1 and not _is_counted.get():
            given = (kwargs.get("input_ids"), kwargs.get("inputs_embeds"), *args)
            self._network.forward_rows += next((len(x) for x in given if isinstance(x, Tensor)), 0)

    def after(self, *_: Any) -> None:
        self._depth -= 1


@contextmanager
def counting_direct_passes(network: Network, engine: Engine) -> Iterator[None]:
    """Also count the calls that go round `Model` and the engine, which both count their own."""
    hooks, read = _DirectPasses(network), engine.read

    def counted_read(*args: Any, **kwargs: Any) -> Any:
        with counted(network):
            return read(*args, **kwargs)

    with ExitStack() as stack:
        body = getattr(network.module, "base_model", network.module)
        for module in dict.fromkeys([network.module, body]):
            stack.enter_context(module.register_forward_pre_hook(hooks.before, with_kwargs=True))
            stack.enter_context(module.register_forward_hook(hooks.after, always_call=True))
        stack.enter_context(replaced_method(engine, "read", counted_read))
        yield
