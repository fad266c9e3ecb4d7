"""`xbench.Explainer` on a generated answer, in a process whose memory can be measured."""

from __future__ import annotations

from functools import cache
from typing import Any

from serving import serve, timed

import xbench


@cache
def _ready(explainer: str, model: str, protocol: str) -> xbench.Explainer:
    ready = xbench.Explainer(explainer, model, protocol=protocol, device="cpu")
    ready("Why?", context="It is so.", response="So.")  # The first call also checks the model.
    return ready


def sources(
    explainer: str, protocol: str, model: str, question: str, sentences: list[str], response: str
) -> dict[str, Any]:
    ready = _ready(explainer, model, protocol)
    with timed() as cost:
        found = ready(question, context=" ".join(sentences), response=response)
    return cost | {"scores": [unit["score"] for unit in found.units], "tokens": len(found.tokens)}


serve(sources)
