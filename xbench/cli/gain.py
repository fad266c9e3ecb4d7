"""`xbench gain`: by how many per cent explainers beat a baseline, averaged over tasks."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path

from xbench.cli.arguments import add_filters, add_folders
from xbench.cli.output import load, show_notes, write_as


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders(parser)
    add = parser.add_argument
    add("--over", required=True, metavar="NAME", help="the explainer to measure the gain over")
    add("--baseline", type=Path, metavar="DIR", help="take that explainer from this folder")
    add("--json", action="store_true", help="print a list of rows")
    add_filters(parser)


def main(args: argparse.Namespace) -> int:
    from xbench.leaderboard import load_results
    from xbench.leaderboard.compare.gain import gain_tables, relative_gains

    results = load(args)
    baseline = load_results([args.baseline] if args.baseline else args.folders)
    if args.baseline:
        show_notes(baseline)
    gains = relative_gains(results.scores, baseline.scores, args.over)
    write_as("json" if args.json else "table", [*map(asdict, gains)], gain_tables(gains, args.over))
    return 0
