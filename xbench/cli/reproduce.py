"""`xbench reproduce`: train and run what a paper did, and judge its claims."""

from __future__ import annotations

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from xbench.cli.output import write
from xbench.errors import UsageError, unknown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", help="the paper: bcos, ivra or er")
    add(
        "--scale",
        choices=["small", "paper"],
        default="small",
        help="small (default) suits two cores, and paper needs a GPU",
    )
    add("--out", type=Path, metavar="DIR", help="where all of it goes (default: STUDY-SCALE)")
    add("--part", action="append", metavar="NAME", help="do only this part; can be repeated")
    only = parser.add_mutually_exclusive_group().add_argument
    only("--estimate", action="store_true", help="only say what the remaining parts will cost")
    only("--report", action="store_true", help="only write the report, from the finished parts")
    add("--model", help="another pretrained encoder to start from, by hub name or folder")
    add("--device", help="cpu, cuda, mps, ... (default: an accelerator if there is one)")
    add("--data-dir", type=Path, metavar="DIR", help="local benchmark data (default: XBENCH_DATA)")


def main(args: argparse.Namespace) -> int:
    from xbench.console import note
    from xbench.leaderboard.render.terminal import terminal
    from xbench.reproduction.folder import StudyFolder
    from xbench.reproduction.report import REPORT, as_sentences, write_report
    from xbench.reproduction.study import load_study
    from xbench.runner.options import Options

    study = load_study(args.study, args.scale)
    study = study.model_copy(update={"start": args.model or study.start})
    folder = StudyFolder(args.out or Path(f"{args.study}-{args.scale}"))
    parts = {part.name: part for part in study.parts()}
    for name in {*(args.part or ())} - parts.keys():
        raise unknown("part", name, parts)
    pending = [parts[name] for name in args.part or parts if not folder.record(parts[name])]
    if args.report and not any(map(folder.record, parts.values())):
        raise UsageError(
            f"{folder.path} holds no finished part of {args.study} at the {args.scale} scale, from "
            f"{study.start}. Give the --out, --scale and --model that it was run with, or leave "
            "out --report to run it."
        )
    if pending and not args.report:
        from xbench.reproduction.cost import seconds_of
        from xbench.reproduction.running import do_part

        options = Options(device=args.device, data_dir=args.data_dir)
        (write if args.estimate else note)(_cost_table(seconds_of(pending, options)))
        if args.estimate:
            return 0
        with redirect_stdout(sys.stderr):
            for part in pending:
                do_part(part, folder, options)
    elif args.estimate:
        write("Nothing is left to compute.")
        return 0
    write(terminal([as_sentences(write_report(study, folder))]))
    note(f"Wrote {folder.path / REPORT}.")
    return 0


def _cost_table(seconds: dict[str, tuple[float, float]]) -> str:
    from xbench.leaderboard.render.tables import Heading, Table, TableEntry, duration
    from xbench.leaderboard.render.terminal import terminal

    totals = [sum(column) for column in zip(*seconds.values(), strict=True)]
    rows = [
        [*map(TableEntry, [name, *map(duration, [*own, sum(own)])])]
        for name, own in [*seconds.items(), ("in all", totals)]
    ]
    headings = [*map(Heading, ["part", "training", "runs", "time"])]
    notes = ["A part that was begun is counted whole, though it goes on from where it stopped."]
    title = "Rough cost, in one process on this machine"
    return terminal([Table(title, headings, rows, notes=notes)])
