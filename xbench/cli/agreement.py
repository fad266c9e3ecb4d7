"""`xbench agreement`: how alike explainers, or models, order the tokens."""

from __future__ import annotations

import argparse

from xbench.cli.arguments import add_filters, add_folders
from xbench.cli.output import load, write_as


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders(parser)
    parser.add_argument(
        "--across",
        choices=["explainers", "models", "seeds"],
        default="explainers",
        help="what differs between the attributions compared (default: explainers)",
    )
    add_tokens(parser)
    parser.add_argument(
        "--sign",
        choices=["absolute", "signed"],
        default="absolute",
        help="order the tokens by absolute (default) or by signed score",
    )
    parser.add_argument("--json", action="store_true", help="print a list of rows")
    add_filters(parser, ("task", "model", "protocol", "explainer"))


def add_tokens(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tokens",
        choices=["all", "text"],
        default="text",
        help="measure agreement on the text's tokens (default), or on the special ones too",
    )


def main(args: argparse.Namespace) -> int:
    from xbench.leaderboard.compare.agreement import agreement_tables, stored_agreements
    from xbench.leaderboard.statistics.agreement import AgreementRule

    results = load(args)
    rule = AgreementRule(args.across, args.tokens, args.sign)
    found = stored_agreements(results.scores, args.folders, rule)
    rows = [agreement.row() for agreement in found]
    write_as("json" if args.json else "table", rows, agreement_tables(found))
    return 0
