"""`xbench score`: score attributions that another tool made."""

from __future__ import annotations

import argparse
from pathlib import Path

from xbench.cli import arguments
from xbench.cli.output import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--attributions",
        type=Path,
        required=True,
        metavar="FILE",
        help="JSON Lines, each with `scores` and either `example_id` or `text`",
    )
    add("--name", required=True, help="the explainer's name in the results")
    add("--task", help=f"the task that the file's ids refer to: {arguments.TASK_HELP}")
    arguments.add_model(parser)
    arguments.add_data(parser)
    arguments.add_rules(parser)
    arguments.add_results(parser)


def main(args: argparse.Namespace) -> int:
    from xbench.api import results_of
    from xbench.runner.exchange.attributions import score

    options = arguments.options_of(args)
    asked = score(args.attributions, args.name, args.task, options)
    show(results_of(asked, options.out), args.json)
    return 0
