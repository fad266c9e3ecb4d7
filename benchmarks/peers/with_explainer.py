"""`xbench.Explainer` on a generated answer, in a process whose memory can be measured."""

from __future__ import annotations

from functools import cache
from typing import Any

from serving import serve, timed

import xbench


@cache
def _ready(explainer: str, model: str, protocol: str) -> xbench.Explainer:
    return xbench.Explainer(explainer, model, protocol=protocol, device="cpu")


def sources(
    explainer: str,
    protocol: str,
    model: str,
    question: str,
    sentences: list[str],
    response: str,
    warm_up: bool = True,
) -> dict[str, Any]:
    ready = _ready(explainer, model, protocol)
    if warm_up:
        # The model is checked once on any longer input. That is done here, on a single long source.
        longer = "so " * int(1.6 * len(" ".join(sentences).split()))
        ready(question, context=longer, response=response)
    with timed() as cost:
        found = ready(question, context=" ".join(sentences), response=response)
    return cost | {"scores": [unit["score"] for unit in found.units], "tokens": len(found.tokens)}


serve(sources)
