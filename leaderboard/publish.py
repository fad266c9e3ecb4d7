"""Add result folders to the published results, and rebuild all that is made from them.

python leaderboard/publish.py [RESULTS...]
"""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pandas as pd

from xbench.console import note
from xbench.errors import UsageError
from xbench.leaderboard import load_results
from xbench.leaderboard.export import export
from xbench.leaderboard.names import BOARD
from xbench.leaderboard.page.heatmaps import MAX_EXAMPLES
from xbench.leaderboard.page.report import Limit, report
from xbench.leaderboard.render.formats import markdown_text
from xbench.leaderboard.render.plots import board_plots
from xbench.runner.suites.definition import load_suite
from xbench.store.plans import write_plan
from xbench.yaml_files import read_yaml

TABLES = {"table": "tables.txt", "md": "tables.md", "latex": "tables.tex", "csv": "tables.csv"}
# The tasks whose terms allow their texts to be published.
SHOWN = ("demo", "esnli", "xquad", "xquad-swapped")
HEADLINE = {"task": ["sst2"], "protocol": ["standard"], "metric": ["comprehensiveness"]}


def publish(root: Path, runs: Sequence[Path] = ()) -> None:
    results, examples = root / "results", root / "examples"
    if runs:
        _add(runs, results, examples)
    suite = load_suite(root / "suite.yaml")
    with chdir(Path(__file__).parents[1]):  # The suite names its protocol's file from there.
        plan = suite.plan()
    write_plan(results, suite.name, plan)
    published = load_results([results])
    with redirect_stdout(io.StringIO()):  # The width of a pipe, and not of this terminal.
        for format, name in TABLES.items():
            _write(root / name, published.render(format))
    limits = [Limit(**one) for one in read_yaml(root / "limits.yaml")["limits"]]
    folders = _existing(examples, results)
    shown = load_results(folders)
    _write(root / "index.html", report(shown.review, folders, shown.notes, limits))
    with (root / TABLES["md"]).open("a", encoding="utf-8", newline="\n") as tables:
        tables.write("\n### What this board does not show\n\n")
        for one in limits:
            where = f"{one.task or one.metric}: " if one.task or one.metric else ""
            tables.write(f"- {markdown_text(where + one.text)}\n")
    headline = load_results([results], names=HEADLINE).review.audits[0]
    (root / "headline.svg").write_bytes(board_plots(headline, [])[0].save("svg", opaque=True))


def _add(runs: Sequence[Path], results: Path, examples: Path) -> None:
    folders = [*_existing(results), *runs]
    merged = load_results(folders)
    for message in merged.notes:
        note(message)
    if results.exists():
        before, after = (
            set(one.scores[[*BOARD, "explainer", "metric"]].itertuples(index=False, name=None))
            for one in (load_results([results]), merged)
        )
        if lost := sorted(before - after):
            raise UsageError(
                f"These results would displace {len(lost)} published scores without replacing "
                f"them, such as {' / '.join(lost[0])}. Run the whole of that table again."
            )
    export(merged.scores, folders, results, public_data=True)
    if len(shown := _with_published_text(merged.scores)):
        export(shown, [*_existing(examples), *runs], examples, with_text=True)


def _with_published_text(scores: pd.DataFrame) -> pd.DataFrame:
    """Of each task that may be shown, as many examples as the page has room for."""
    allowed = scores[scores["task"].isin(SHOWN)]
    places = allowed["example_id"].astype(str).groupby(allowed["task"], observed=True).rank("dense")
    return allowed[places <= MAX_EXAMPLES]


def _existing(*folders: Path) -> list[Path]:
    return [folder for folder in folders if folder.exists()]


def _write(path: Path, text: str) -> None:
    path.write_text(text + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", type=Path, metavar="RESULTS")
    try:
        publish(Path(__file__).parent, parser.parse_args().runs)
    except UsageError as error:
        note(str(error))
        sys.exit(2)
