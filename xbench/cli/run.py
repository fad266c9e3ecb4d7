"""`xbench run`: the main job."""

from __future__ import annotations

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from xbench.cli import arguments
from xbench.cli.output import format_of, show, write
from xbench.errors import UsageError
from xbench.files import refuse_to_replace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--explainer",
        action="append",
        help=f"{arguments.EXPLAINER_HELP}; can be repeated (default: the protocol's list)",
    )
    add("--task", action="append", help=f"{arguments.TASK_HELP}; can be repeated")
    add(
        "--seed",
        dest="seeds",
        action="append",
        type=int,
        metavar="N",
        help="for explainers that draw or learn; can be repeated (default: 0)",
    )
    add(
        "--unit",
        help="rank and remove each token, word, sentence or passage (default: the protocol's; for "
        "generated answers, sentence)",
    )
    add("--fit-task", metavar="TASK", help="the data to fit explainers on (default: the task's)")
    add("--output", type=Path, metavar="PATH", help="also write the table here, as in report.html")
    add(
        "--budget",
        metavar="TIME",
        help="add examples, for all explainers alike, until a time such as 10m is spent; it covers "
        "loading, training and fits, and the same command later goes on from there",
    )
    add(
        "--both-models",
        action="store_true",
        help="run the other explainers also on the model that bcos trains",
    )
    add = parser.add_argument_group("ground truth").add_argument
    add(
        "--plant",
        metavar="SHORTCUT",
        help="token, context or pair: fine-tune a copy of the classifier so that planted tokens "
        "decide its answer, and see which explainers find them",
    )
    add("--plant-seed", type=int, metavar="N", help="the seed of that training (default: 0)")
    add = parser.add_argument_group("suite").add_argument
    add(
        "--suite",
        type=Path,
        metavar="FILE",
        help="a YAML file of runs, in place of --task, --explainer and so on",
    )
    add(
        "--part",
        action="append",
        metavar="NAME",
        help="run only this part of the suite; can be repeated",
    )
    add("--estimate", action="store_true", help="print what the suite would cost, and stop")
    arguments.add_model(parser)
    arguments.add_data(parser)
    arguments.add_rules(parser)
    arguments.add_results(parser)
    arguments.add_cluster(parser)


def main(args: argparse.Namespace) -> int:
    if args.suite and args.output:
        raise UsageError("--output does not go with --suite. Use `xbench leaderboard` afterwards.")
    if args.suite:
        from xbench.cli.suite import run_suite

        return run_suite(args)
    if args.part or args.estimate:
        raise UsageError("--part and --estimate are for a suite. Name one with --suite.")
    if not args.task:
        raise UsageError("Name a --task, or a --suite. See: xbench run --help")
    from xbench.api import results_of
    from xbench.leaderboard.current import data_files
    from xbench.runner.run import run

    options, format = arguments.options_of(args), format_of(args.output)
    if args.output:  # Before the work, as far as that is known yet.
        refuse_to_replace(args.output)
    with redirect_stdout(sys.stderr):  # What a user's explainer prints is not the result.
        asked = run(args.explainer or [], args.task, options)
    show(results := results_of(asked, options.out), args.json)
    if args.output:
        write(results.render(format), args.output, data_files([options.out], args.output.parent))
    return 0
