"""`xbench check`: fail when scores are worse than a baseline's."""

from __future__ import annotations

import argparse
from pathlib import Path

from xbench.cli.arguments import Once, add_filters, filters
from xbench.cli.output import write
from xbench.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="the results to check")
    add(
        "--baseline",
        action=Once,
        type=Path,
        metavar="DIR",
        help="earlier results or an export to compare with",
    )
    add(
        "--recomputed",
        action=Once,
        type=Path,
        metavar="DIR",
        help="in place of --baseline: a sample computed again, which the results must equal",
    )
    add(
        "--tolerance",
        action="append",
        default=[],
        metavar="[METRIC=]X",
        help="how much worse a score may get (default: 0.001); repeats",
    )
    add(
        "--outliers",
        action=Once,
        type=float,
        metavar="SHARE",
        help="the share of examples that may exceed the tolerance (default: 0)",
    )
    add(
        "--floor",
        action="append",
        default=[],
        metavar="[EXPLAINER/]METRIC=X",
        help="the worst mean allowed, whatever the baseline; repeats",
    )
    add(
        "--paired",
        action="store_true",
        default=None,
        help="compare means by a paired test, and not example by example; automatic if the "
        "model, --max-length or the version of a preset changed",
    )
    add(
        "--rules",
        action=Once,
        type=Path,
        metavar="FILE",
        help="a YAML file of tolerances and floors",
    )
    add("--markdown", type=Path, metavar="PATH", help="also write a Markdown summary")
    add("--junit", type=Path, metavar="PATH", help="also write a JUnit summary")
    add("--json", action="store_true", help="print a list of findings")
    add_filters(parser)


def main(args: argparse.Namespace) -> int:
    from xbench.console import note
    from xbench.leaderboard.check.gate import check, verify
    from xbench.leaderboard.check.rules import each_once, load_rules
    from xbench.leaderboard.current import data_files

    tolerances = each_once(
        "--tolerance", (_assignment("--tolerance", text) for text in args.tolerance)
    )
    rules = load_rules(
        args.rules,
        tolerance=tolerances.pop("", None),
        tolerances=tolerances,
        floors=each_once("--floor", (_assignment("--floor", text) for text in args.floor)),
        outliers=args.outliers,
        paired=args.paired,
    )
    if args.recomputed is None:
        verdict = check(args.folder, args.baseline, rules, filters(args))
    elif args.baseline or rules.floors or rules.paired or filters(args):
        raise UsageError("--recomputed takes no baseline, floor, filter or --paired. Leave it out.")
    else:
        verdict = verify(args.folder, args.recomputed, rules)
    for message in verdict.notes:
        note(message)
    folders = [*filter(None, [args.folder, args.baseline, args.recomputed])]
    for path, summary in ((args.markdown, verdict.markdown), (args.junit, verdict.junit)):
        if path:
            write(summary(), path, [*data_files(folders, path.parent), *filter(None, [args.rules])])
    write(verdict.json() if args.json else verdict.text())
    return 0 if verdict.passed else 1


def _assignment(option: str, text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name, float(value)
    except ValueError:
        raise UsageError(
            f"{option} {text} does not end in a number. Write it like {option} sufficiency=0.05."
        ) from None
