"""`xbench export inputs`: give another tool what to explain."""

from __future__ import annotations

import argparse
from pathlib import Path

from xbench.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", required=True, help=arguments.TASK_HELP)
    parser.add_argument(
        "--output", type=Path, required=True, metavar="PATH", help="the JSON Lines file to write"
    )
    arguments.add_model(parser)
    arguments.add_data(parser)
    arguments.add_rules(parser)


def main(args: argparse.Namespace) -> int:
    from xbench.runner.exchange.inputs import export_inputs

    export_inputs(args.task, args.output, arguments.options_of(args))
    return 0
