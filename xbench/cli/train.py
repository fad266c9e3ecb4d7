"""`xbench train`: a model, conventional or trained to be explainable."""

from __future__ import annotations

import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

from xbench import catalogue
from xbench.cli import arguments
from xbench.cli.output import write
from xbench.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", choices=list(catalogue.training_kinds()), help="the kind of training")
    add("--task", required=True, help=arguments.TASK_HELP)
    add("--save", required=True, type=Path, metavar="DIR", help="where the model goes")
    add("--preset", default="default", help="default (suits two cores) or paper")
    add(
        "--set",
        dest="changes",
        action="append",
        metavar="KEY=VALUE",
        help="change one of the preset's settings; can be repeated",
    )
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--force", action="store_true", help="start over, and replace a model trained into DIR")
    add("--json", action="store_true", help="print the record of the training")
    arguments.add_model(parser, dtype=False)
    arguments.add_data(parser, limit=False)


def main(args: argparse.Namespace) -> int:
    from xbench.console import printable
    from xbench.runner.train import train

    changes = dict(map(_setting, args.changes or ()))
    args.seeds = [args.seed]
    options = arguments.options_of(args)
    with redirect_stdout(sys.stderr):
        record = train(args.kind, args.task, args.save, args.preset, changes, options)
    selected = record["report"].get("selected", {}).items()
    figures = ", ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in selected)
    summary = f"Saved {args.save}." + (f" On the selection data: {figures}." if figures else "")
    write(json.dumps(record, indent=2) if args.json else printable(summary))
    return 0


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"Cannot read --set {text}. Write it as in --set epochs=2")
    return key.strip(), value.strip()
