"""What the plots share: their look, each explainer's colour, and names beside the marks."""

from __future__ import annotations

import html
import io
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from xbench.leaderboard.board import Board
from xbench.leaderboard.names import CEILING, FLOOR
from xbench.leaderboard.render.terminal import one_line

# The page swaps this colour for its own text colour, which follows dark mode.
INK = "#222222"
# Okabe and Ito's colours, without the black and the yellow that one background or the other hides.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7")
_MARKERS = "os^Dv<PX>*h"
_DASHES = ("-", "--", "-.")
STYLE: dict[Any, Any] = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "text.parse_math": False,  # A name may hold a dollar sign.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_FONT = "font-size: 9px; font-family: 'DejaVu Sans', sans-serif"
_LONGEST_LABEL = 26
# In inches: a line of names, the margins below and left of the axes, the axes, and one letter.
_LINE, _BELOW, _LEFT, _WIDTH, _LETTER = 0.17, 0.5, 0.65, 2.7, 0.072


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    figure: Figure
    metric: str = ""
    # What pointing at an explainer's marks says, in the order of the numbers in their ids.
    readouts: Mapping[str, str] = field(default_factory=dict)

    def save(self, format: str, salt: str = "", opaque: bool = False) -> bytes:
        """The same bytes every time. `salt` keeps the ids of SVGs on one page apart."""
        output = io.BytesIO()
        undated = {"CreationDate" if format == "pdf" else "Date": None}
        with rc_context(STYLE | {"svg.hashsalt": salt + self.name}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # A browser has its own fonts.
            self.figure.savefig(output, format=format, metadata=undated, transparent=not opaque)
        return output.getvalue()

    def inline(self, salt: str) -> str:
        """For the page, whose script finds an explainer's marks by `data-explainer`."""
        names = list(self.readouts)

        def group(found: re.Match[str]) -> str:
            if not (own := re.fullmatch(r"(mark|name)-(\d+)", found[1])):
                return "<g"
            name = names[int(own[2])]
            marked = f'<g data-explainer="{html.escape(name)}"'
            readout = f' tabindex="0" role="img" aria-label="{html.escape(self.readouts[name])}"'
            return marked + readout * (own[1] == "name")

        def shortened(found: re.Match[str]) -> str:
            return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(found[0].split()))

        svg = self.save("svg", salt).decode()
        svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
        svg = re.sub(r">\s+<", "><", re.sub(r"<(path|use|text) [^>]*>", shortened, svg))
        # Each text repeats the font and a turn by no angle, which is a sixth of the file.
        svg = re.sub(rf' transform="rotate\(-0 [^"]*"|(?<=style="){_FONT}; ', "", svg)
        svg = svg.replace("<svg ", f'<svg style="{_FONT}" ', 1)
        return re.sub(r'<g id="([^"]*)"', group, svg.replace(f": {INK}", ": currentColor"))


class Palette:
    """Gives each explainer one colour, marker and dash, for all the plots of these boards."""

    def __init__(self, boards: Sequence[Board]) -> None:
        names = {n for one in boards for n in one.costs if n not in one.with_role(FLOOR, CEILING)}
        self._places = {name: place for place, name in enumerate(sorted(names))}

    def style(self, board: Board, explainer: str) -> dict[str, Any]:
        if (role := board.roles.get(explainer)) in (FLOOR, CEILING):
            return {"color": INK, "linestyle": ":" if role == FLOOR else "--", "linewidth": 1.2}
        place = self._places[explainer]
        return {
            "color": _COLOURS[place % len(_COLOURS)],
            "marker": _MARKERS[place % len(_MARKERS)],
            "linestyle": _DASHES[place // len(_COLOURS) % len(_DASHES)],
            "markersize": 4,
            "linewidth": 1.2,
        }


def axes_for(labels: Sequence[str], x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """With room on the right for `name_marks`. A layout engine would take twice as long."""
    width = _LEFT + _WIDTH + 0.4 + _LETTER * max(len(short_label(one)) for one in labels)
    height = _BELOW + _LINE + max(2.4, _LINE * len(labels))
    figure = Figure(figsize=(width, height))
    box = _LEFT / width, _BELOW / height, _WIDTH / width, 1 - (_BELOW + _LINE) / height
    return figure, figure.add_axes(box, xlabel=x_label, ylabel=y_label)


def name_marks(axes: Axes, marks: Mapping[str, Sequence[Line2D]]) -> None:
    """Write each label on the right, joined to the end of its first line. Call it last."""
    axes.autoscale_view()
    ends = {label: _end(axes, own[0]) for label, own in marks.items()}
    order = sorted(ends, key=lambda label: ends[label][1])
    gap = _LINE / (axes.bbox.height / axes.figure.dpi)
    heights = dict(zip(order, spread([ends[label][1] for label in order], gap), strict=True))
    across = axes.transAxes
    for index, (label, own) in enumerate(marks.items()):
        (x, y), height = ends[label], heights[label]
        guide = Line2D([x, 1, 1.07], [y, y, height], transform=across, clip_on=False, alpha=0.5)
        guide.set(color=own[0].get_color(), linewidth=0.5)
        for line in (axes.add_artist(guide), *own):
            line.set_gid(f"mark-{index}")
        text = short_label(label)
        axes.text(1.09, height, text, transform=across, va="center", gid=f"name-{index}")


def spread(heights: Sequence[float], gap: float) -> list[float]:
    """Rising heights from 0 to 1, moved so that they are `gap` apart and stay inside."""
    moved = [*heights]
    for index in range(1, len(moved)):
        moved[index] = max(moved[index], moved[index - 1] + gap)
    return [min(one, 1 - gap * (len(moved) - 1 - index)) for index, one in enumerate(moved)]


def _end(axes: Axes, line: Line2D) -> tuple[float, float]:
    """Where a line ends, as a share of the axes' width and height."""
    x, y = (line.get_transform() - axes.transAxes).transform(np.asarray(line.get_xydata())[-1])
    return x, y


def short_label(name: str) -> str:
    """Long names differ at their ends, in a setting or a function's name."""
    text = one_line(name)
    return text if len(text) <= _LONGEST_LABEL else f"{text[:10]}…{text[11 - _LONGEST_LABEL :]}"
