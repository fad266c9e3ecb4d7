"""`xbench explain`: one text, coloured by its scores."""

from __future__ import annotations

import argparse
import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict, replace

from xbench.cli import arguments
from xbench.cli.output import write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--explainer", required=True, help=arguments.EXPLAINER_HELP)
    add("--text", required=True, help="the text to explain, or a question")
    add("--text-pair", metavar="TEXT", help="the second text, or a question's context")
    add("--target", help="a class name or index, or the next word (default: the predicted one)")
    add("--foil", metavar="WORD", help="another next word, to explain the target against")
    add("--task", help="the task whose prompt and default model to use")
    add("--unit", default="token", help="show each token (default), word, sentence or passage")
    add("--seed", type=int, default=0, metavar="N", help="for explainers that draw (default: 0)")
    add("--fit-task", metavar="TASK", help="the data to fit on, for an explainer such as aml")
    add("--json", action="store_true", help="print tokens, scores and logits as JSON")
    arguments.add_data_dir(parser)
    arguments.add_model(parser)


def main(args: argparse.Namespace) -> int:
    from rich.console import Console

    from xbench.models.targets.base import Query
    from xbench.runner.explain import explain

    options = replace(arguments.options_of(args), seeds=[args.seed])
    with redirect_stdout(sys.stderr):
        query = Query(args.text, args.text_pair, args.target, args.foil)
        explanation = explain(args.explainer, query, args.task, options, args.unit)
    console = Console()
    if args.json:
        write(json.dumps(asdict(explanation)))
    elif console.color_system and not console.no_color:
        console.print(explanation)
    else:
        write(str(explanation))
    return 0
