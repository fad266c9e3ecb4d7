"""The context-cite package, on given sentences and a given response."""

from __future__ import annotations

import sys
from typing import Any
from unittest.mock import Mock

from serving import load, serve, timed

# The package needs these only to split sentences, and would download NLTK's data on import.
_UNUSED = ("nltk", "spacy", "spacy.lang", "spacy.lang.en")
sys.modules |= dict.fromkeys(_UNUSED, Mock())

from context_cite import ContextCiter  # noqa: E402

for name in _UNUSED:  # Or `datasets` would take them for the real ones.
    del sys.modules[name]


def sources(model: str, question: str, sentences: list[str], response: str) -> dict[str, Any]:
    module, tokenizer = load(model)
    with timed() as cost:
        citer = ContextCiter(module, tokenizer, " ".join(sentences), question)
        citer.partitioner._cache |= {"parts": sentences, "separators": [" "] * len(sentences)}
        _, prompt = citer._get_prompt_ids(return_prompt=True)
        citer._cache["output"] = prompt + response + tokenizer.eos_token
        scores = citer.get_attributions(verbose=False)
    return cost | {"scores": scores}


serve(sources)
