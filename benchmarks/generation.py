"""Attributions of a generated answer: equal to the peers', how much faster, and in what memory.

python benchmarks/generation.py [speed] [memory]
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import transformers
from measuring import Library, show

from xbench.tasks import Example, load_task
from xbench.tasks.sentences import sentences

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Each explainer with the protocol that its peer follows, and that peer.
PEERS = [
    ("leave-one-out", "standard", "llm_attribution"),
    ("contextcite", "contextcite", "context_cite"),
]
QUESTIONS, SENTENCES, LONG_CONTEXT, TOLERANCE = 2, 12, 4000, 1e-2


def sentences_of(example: Example) -> list[str]:
    context = " ".join((example.text_pair or "").split())
    return [context[start:end] for start, end in sentences(context)]


def asked(example: Example, parts: list[str]) -> dict[str, Any]:
    response = f"The answer is {example.answers[0]}."
    return {
        "model": MODEL,
        "question": example.text.strip(),
        "sentences": parts,
        "response": response,
    }


def speed() -> None:
    """On a question's own paragraph, filled up with sentences of others."""
    examples, ours, rows = load_task("xquad").sample(40), Library("explainer"), []
    others = [part for example in examples[QUESTIONS:] for part in sentences_of(example)]
    for explainer, protocol, name in PEERS:
        peer, seconds, differences, tokens = Library(name), np.zeros(2), [], []
        peer("sources", **asked(examples[0], others[:1]))  # Its first call is not timed either.
        for number, example in enumerate(examples[:QUESTIONS]):
            parts = [*sentences_of(example), *others[number * SENTENCES :]][:SENTENCES]
            theirs = peer("sources", **asked(example, parts))
            own = ours("sources", explainer=explainer, protocol=protocol, **asked(example, parts))
            differences.append(np.abs(np.subtract(own["scores"], theirs["scores"])).max())
            if differences[-1] > TOLERANCE:
                sys.exit(f"{explainer} differs from {name} by {differences[-1]:.3g}.")
            seconds += own["seconds"], theirs["seconds"]
            tokens.append(own["tokens"])
        rows.append(
            {"explainer": explainer, "peer": name, "tokens": np.mean(tokens)}
            | {"largest difference": max(differences), "seconds": seconds[0] / QUESTIONS}
            | {"peer's seconds": seconds[1] / QUESTIONS, "times as fast": seconds[1] / seconds[0]}
        )
    show(f"{SENTENCES} sentences on {MODEL}", rows)


def memory() -> None:
    examples, tokenizer = (
        load_task("xquad").sample(100),
        transformers.AutoTokenizer.from_pretrained(MODEL),
    )
    parts = [*dict.fromkeys(part for example in examples for part in sentences_of(example))]
    lengths = np.cumsum([len(tokenizer.encode(f" {part}")) for part in parts])
    question, rows = asked(examples[0], parts[: np.searchsorted(lengths, LONG_CONTEXT) + 1]), []
    for explainer in ("attnlrp", "contextcite"):
        process = Library("explainer")
        # The input of a warm-up is longer, and would set the peak.
        options = {"explainer": explainer, "protocol": "standard", "warm_up": False}
        found = process("sources", **options, **question)
        figures = {name: found[name] for name in ("tokens", "seconds")}
        rows.append({"explainer": explainer, **figures, "peak GB": process("peak_gigabytes")})
    show(f"A long context on {MODEL}", rows)


if __name__ == "__main__":
    for part in (speed, memory):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
