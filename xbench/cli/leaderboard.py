"""`xbench leaderboard`: rank the explainers in stored results."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from xbench.cli.arguments import Once, add_filters, add_folders
from xbench.cli.output import FORMAT_OF_SUFFIX, format_of, load, write
from xbench.errors import UsageError

if TYPE_CHECKING:
    from xbench.leaderboard import Results

_OURS = "% Written by xbench leaderboard --bibtex, which will replace it."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--format",
        choices=list(FORMAT_OF_SUFFIX.values()),
        help="default: what the suffix of --output implies, or else table",
    )
    output.add_argument(
        "--json", dest="format", action="store_const", const="json", help="same as --format json"
    )
    parser.add_argument(
        "--against",
        action=Once,
        metavar="EXPLAINER",
        help="add every row's paired difference from this explainer, with its p-value",
    )
    parser.add_argument(
        "--layout", choices=["paper"], help="one LaTeX table, with the tasks side by side"
    )
    parser.add_argument(
        "--bibtex",
        type=Path,
        metavar="PATH",
        help="with --layout paper, cite the methods, metrics and data, and write the entries here",
    )
    parser.add_argument("--output", type=Path, metavar="PATH", help="write to this file")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="also save the plots here")
    parser.add_argument("--plot-format", choices=["svg", "pdf"], default="svg", help="default: svg")
    add_filters(parser)


def main(args: argparse.Namespace) -> int:
    from xbench.leaderboard.current import data_files

    format = args.format or format_of(args.output, ", or give --format")
    if args.layout and format != "latex" and (args.format or args.output):
        raise UsageError("--layout paper is written in LaTeX. End --output in .tex.")
    if args.bibtex and not args.layout:
        raise UsageError("--bibtex holds what a paper's table cites. Add --layout paper.")
    if args.bibtex and args.bibtex.suffix.lower() != ".bib":
        raise UsageError(f"BibTeX would not find {args.bibtex}. End --bibtex in .bib.")
    results = load(args, curves=format == "html" or bool(args.plots))
    if args.against is not None:
        results = results.against(args.against)
    protected = data_files(args.folders, args.output.parent) if args.output else ()
    if args.layout:
        _write_for_a_paper(results, args, protected)
    else:
        write(results.render(format), args.output, protected)
    if args.plots:
        from xbench.leaderboard.page.report import save_plots

        save_plots(results.review, args.folders, args.plots, args.plot_format)
    return 0


def _write_for_a_paper(
    results: Results, args: argparse.Namespace, protected: Iterable[Path]
) -> None:
    from xbench.leaderboard.render.credits import Credits
    from xbench.leaderboard.render.paper import paper_table

    credits = Credits(args.folders, cites=bool(args.bibtex))
    table = paper_table(results.review, credits, args.output.stem if args.output else "xbench")
    # An author's own bibliography is likely to have this name.
    earlier = args.bibtex.read_bytes() if args.bibtex and args.bibtex.is_file() else b""
    if earlier and not earlier.startswith(_OURS.encode()):
        raise UsageError(f"{args.bibtex} was not written by xbench. Choose another --bibtex.")
    write(table, args.output, protected)
    if args.bibtex:
        write(f"{_OURS}\n\n{credits.bibtex()}", args.bibtex)
