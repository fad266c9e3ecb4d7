"""The colours of scores and their key, which the terminal, the notebook and the report share."""

from __future__ import annotations

# Red, green and blue. Orange and blue stay apart under every common colour blindness.
FOR = (230, 159, 0)
AGAINST = (86, 180, 233)
KEY = "Orange is a positive score, and underlined blue a negative one."


def shade(strength: float) -> str:
    """A background for black text, as "#rrggbb": full blue at -1, white at 0, full orange at 1."""
    hue = AGAINST if strength < 0 else FOR
    return "#" + "".join(f"{round(255 - (255 - full) * abs(strength)):02x}" for full in hue)
