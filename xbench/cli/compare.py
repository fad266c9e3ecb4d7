"""`xbench compare`: models side by side, pooled over their training seeds."""

from __future__ import annotations

import argparse

from xbench.cli.agreement import add_tokens
from xbench.cli.arguments import add_filters, add_folders
from xbench.cli.output import load, write_as


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders(parser)
    parser.add_argument(
        "--show",
        choices=["scores", "layers", "agreement"],
        default="scores",
        help="scores (default), plausibility AUC by layer, or Kendall agreement between models",
    )
    add_tokens(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--format", choices=["table", "md", "latex", "csv"], default="table")
    output.add_argument("--json", action="store_true", help="print a list of rows")
    add_filters(parser)


def main(args: argparse.Namespace) -> int:
    from xbench.console import note
    from xbench.leaderboard.compare import models
    from xbench.leaderboard.compare.conditions import with_conditions
    from xbench.leaderboard.statistics.agreement import AgreementRule

    scores, notes = with_conditions(load(args).scores, args.folders)
    for message in notes:
        note(message)
    rule = AgreementRule("models", args.tokens)
    if args.show == "agreement":
        pooled = list(models.pooled_agreements(scores, args.folders, rule))
    elif args.show == "layers":
        pooled = list(models.pooled_by_layer(scores))
    else:
        pooled = list(models.pooled_scores(scores))
    rows = [score.row() for score in pooled]
    write_as("json" if args.json else args.format, rows, models.pooled_tables(pooled, rule))
    return 0
