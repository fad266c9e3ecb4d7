"""The HTML templates. They escape every value, so a user's text stays text."""

from __future__ import annotations

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from xbench.leaderboard.render.tables import Table

TEMPLATES = Environment(
    loader=PackageLoader("xbench.leaderboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def notebook_tables(tables: Sequence[Table]) -> str:
    """A fragment without scripts or styles, which takes on the look of its notebook."""
    template = TEMPLATES.get_template("table.html")
    return "\n".join(template.render(table=table) for table in tables)
