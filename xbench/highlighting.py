"""Text that is coloured by scores, in a terminal and in HTML. A user's text stays text in both."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich import box
from rich.table import Table
from rich.text import Text

from xbench.colours import KEY, shade
from xbench.console import printable

# `plaintext` gives each line the direction of its own script.
_TEXT_STYLE = "line-height:1.8;white-space:pre-wrap;overflow-wrap:anywhere;unicode-bidi:plaintext"
_CELL_STYLE = "text-align:start;vertical-align:top;padding:.2em .8em .2em 0"
_SOURCE_HEADINGS = "The response", "rests on"
NO_SOURCE = "No source speaks for it."
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ max-width: 60rem; margin: 0 auto; padding: 0 1rem 3rem; overflow-wrap: anywhere;
  background: #fff; color: #1c1e21; font: 1rem/1.45 system-ui, sans-serif; }}
h1 {{ font-size: 1.4rem; }}
section {{ padding: 0.6rem 0; border-top: 1px solid #d5d9de; }}
section p {{ margin: 0.2rem 0; }}
h2 {{ margin: 0; color: #565c64; font-size: 0.9rem; }}
</style>
</head>
<body>
<h1>{title}</h1>
<p>{key} Each text is scaled by its own largest score. Point at a highlight to see its score.</p>
{notes}
{sections}
</body>
</html>"""


@dataclass(frozen=True)
class Stretch:
    """Some consecutive characters of a text, which are all shown alike."""

    text: str
    score: float | None = None
    # The score as a share of the largest one, from -1 to 1.
    strength: float = 0.0
    # For what is not explained, such as a question or the part of a text that was cut off.
    dim: bool = False


def in_terminal(stretches: Iterable[Stretch]) -> Text:
    text = Text()
    for stretch in stretches:
        style = "dim" if stretch.dim else ""
        if stretch.score is not None:
            style = f"{'underline ' * (stretch.score < 0)}#000000 on {shade(stretch.strength)}"
        text.append(_visible(stretch.text), style=style)
    return text


def in_html(stretches: Iterable[Stretch]) -> str:
    """One paragraph, with its styles inline."""
    return f'<p dir="auto" style="{_TEXT_STYLE}">{"".join(map(_element, stretches))}</p>'


def beside_in_terminal(statements: Iterable[tuple[str, Sequence[Stretch]]]) -> Table:
    """Each sentence of a response, beside its sources."""
    table = Table(box=box.HORIZONTALS, show_lines=True)
    for heading in _SOURCE_HEADINGS:
        table.add_column(heading, overflow="fold")
    for statement, sources in statements:
        shown = Text("\n").join(in_terminal([one]) for one in _or_none(sources))
        table.add_row(Text(_visible(statement)), shown)
    return table


def beside_in_html(statements: Iterable[tuple[str, Sequence[Stretch]]]) -> str:
    def row(tag: str, *cells: str) -> str:
        return (
            "<tr>" + "".join(f'<{tag} style="{_CELL_STYLE}">{c}</{tag}>' for c in cells) + "</tr>"
        )

    rows = [
        row("td", in_html([Stretch(text)]), "".join(in_html([one]) for one in _or_none(sources)))
        for text, sources in statements
    ]
    return f"<table>{row('th', *_SOURCE_HEADINGS)}{''.join(rows)}</table>"


def _or_none(sources: Sequence[Stretch]) -> Sequence[Stretch]:
    return sources or [Stretch(NO_SOURCE, dim=True)]


def escaped(text: str) -> str:
    return html.escape(_visible(text))


def html_page(title: str, notes: Sequence[str], sections: Iterable[tuple[str, str]]) -> str:
    """A page that has no script and loads nothing. A section is a heading and the HTML under it."""
    key = escaped(KEY)
    for words, strength in (("Orange", 0.7), ("underlined blue", -0.7)):
        key = key.replace(words, f'<span style="{_style(strength)}">{words}</span>')
    return _PAGE.format(
        title=escaped(title),
        key=key,
        notes="\n".join(f"<p>{escaped(note)}</p>" for note in notes),
        sections="\n".join(
            f"<section><h2>{escaped(heading)}</h2>{body}</section>" for heading, body in sections
        ),
    )


def _element(stretch: Stretch) -> str:
    text = escaped(stretch.text)
    if stretch.score is not None:
        title = f"{stretch.score:+.4g}"
        return f'<span style="{_style(stretch.strength)}" title="{title}">{text}</span>'
    return f'<span style="opacity:.6">{text}</span>' if stretch.dim and text else text


def _style(strength: float) -> str:
    # No padding, which would part the joined letters of scripts such as Arabic.
    style = f"color:#000;background:{shade(strength)};border-radius:.2em"
    if strength < 0:
        style += f";text-decoration:underline rgb(0 0 0/{min(1, -3 * strength):.2f})"
    return style


def _visible(text: str) -> str:
    """Every kind of line end stays a line end, and other control characters are spelt out."""
    return printable(re.sub("\r\n?", "\n", text))
