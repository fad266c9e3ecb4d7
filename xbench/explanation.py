"""One explained text, and how it looks in a terminal and in a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rich.text import Text

from xbench.console import printable

# Blue and orange stay apart under every common colour blindness.
_FOR, _AGAINST = (86, 170, 240), (245, 150, 50)
_LEGEND = "blue speaks for it, orange against"


@dataclass(frozen=True)
class Explanation:
    """One text's scores, as `xbench.explain` returns them.

    Attributes:
        explainer: Its name.
        tokens: As the tokenizer spells them, special ones included. `input_ids`, `scores` and
            `eligible` have one entry for each.
        scores: Positive where the token speaks for the target.
        target: The index of the class that is explained.
        target_name: What is explained, in words.
        logits: The model's outputs, one for each class.
        eligible: False for special tokens, and for those of a prompt or a question.
        layer_scores: [layer][token], for the methods that have a map for each layer.
        kind: The model's kind.
        focus: The ids of the target's and the foil's token, or the positions of a span's ends.
        headline: The explained number, in words.
        unit: What `units` are: "token", "word", "sentence" or "passage".
        units: For each, its `text`, the `segment` (0 the text, 1 its pair), its `start` and `end`
            there, its tokens' `positions`, and its `score`, which is the sum of theirs.
    """

    explainer: str
    tokens: list[str]
    input_ids: list[int]
    scores: list[float]
    target: int
    target_name: str
    logits: list[float]
    eligible: list[bool]
    layer_scores: list[list[float]] | None
    kind: str = "classifier"
    focus: list[int] = field(default_factory=list)
    headline: str = ""
    unit: str = "token"
    units: list[dict[str, Any]] = field(default_factory=list)

    def __str__(self) -> str:
        lines = (f"{score:+10.4g}  {printable(token)}" for token, score, _ in self._shown())
        return "\n".join([self._title(), *lines])

    def __rich__(self) -> Text:
        text = Text(f"{self._title()} ({_LEGEND})\n\n")
        for token, _, colour in self._coloured():
            text.append(printable(token), style=f"#000000 on {colour}" if colour else "dim")
            text.append(" ")
        return text

    def _repr_html_(self) -> str:
        spans = []
        for token, score, colour in self._coloured():
            style = f"color:#000;background:{colour}" if colour else "opacity:.6"
            spans.append(
                f'<span style="{style};padding:2px;border-radius:3px" title="{score:+.4g}">'
                f"{html.escape(printable(token))}</span>"
            )
        title = html.escape(f"{self._title()} ({_LEGEND})")
        # The classes keep MathJax from reading dollar signs in the text as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>'
            f'<p style="line-height:2">{" ".join(spans)}</p></div>'
        )

    def _title(self) -> str:
        headline = self.headline and f" ({self.headline})"
        return printable(f"{self.explainer} explains {self.target_name}{headline}")

    def _shown(self) -> list[tuple[str, float, bool]]:
        if self.unit == "token":
            return list(zip(self.tokens, self.scores, self.eligible, strict=True))
        return [(" ".join(unit["text"].split()), unit["score"], True) for unit in self.units]

    def _coloured(self) -> Iterator[tuple[str, float, str | None]]:
        """Special tokens get no colour: attention on them would wash out all the rest."""
        largest = max(abs(score) for _, score, eligible in self._shown() if eligible) or 1
        for token, score, eligible in self._shown():
            strength, hue = min(1, abs(score) / largest), _FOR if score > 0 else _AGAINST
            colour = "".join(f"{round(255 - (255 - full) * strength):02x}" for full in hue)
            yield token, score, f"#{colour}" if eligible else None
