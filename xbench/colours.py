"""How scores are shown, which the terminal, the notebook and the report share."""

from __future__ import annotations

from collections.abc import Sequence

# Red, green and blue. Orange and blue stay apart under every common colour blindness.
FOR = (230, 159, 0)
AGAINST = (86, 180, 233)
KEY = "Orange is a positive score, and underlined blue a negative one."
# A sentence of a response is shown with so many sources, of at least this share of the top score.
_MOST_SOURCES, _LEAST_SHARE = 3, 0.25


def shade(strength: float) -> str:
    """A background for black text, as "#rrggbb": full blue at -1, white at 0, full orange at 1."""
    hue = AGAINST if strength < 0 else FOR
    return "#" + "".join(f"{round(255 - (255 - full) * abs(strength)):02x}" for full in hue)


def main_sources(scores: Sequence[float]) -> list[int]:
    """The sources that a statement rests on, the strongest first."""
    order = sorted(range(len(scores)), key=lambda index: -scores[index])[:_MOST_SOURCES]
    return [one for one in order if scores[one] > max(0, _LEAST_SHARE * scores[order[0]])]
