"""Captum's `LLMAttribution`, leaving out one sentence at a time."""

from __future__ import annotations

from typing import Any

import torch
from captum.attr import FeatureAblation, LLMAttribution, TextTemplateInput
from serving import load, serve, timed


def sources(model: str, question: str, sentences: list[str], response: str) -> dict[str, Any]:
    module, tokenizer = load(model)

    def prompt(*kept: str) -> str:
        turn = {"role": "user", "content": f"Context:{''.join(kept)}\n\nQuery: {question}"}
        return tokenizer.apply_chat_template([turn], tokenize=False, add_generation_prompt=True)

    with timed() as cost, torch.no_grad():
        found = LLMAttribution(FeatureAblation(module), tokenizer).attribute(
            TextTemplateInput(prompt, [f" {sentence}" for sentence in sentences]),
            target=torch.tensor(tokenizer.encode(response, add_special_tokens=False)),
            forward_in_tokens=False,  # One pass for the whole response, which is its fastest way.
        )
    return cost | {"scores": found.seq_attr}


serve(sources)
