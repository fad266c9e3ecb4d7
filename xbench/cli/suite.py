"""`xbench run --suite`: estimate a grid's cost, then compute what it lacks."""

from __future__ import annotations

import argparse
import sys
from contextlib import redirect_stdout
from typing import Any

from xbench.cli import arguments
from xbench.cli.output import show, write
from xbench.console import note
from xbench.errors import UsageError
from xbench.leaderboard import load_results
from xbench.leaderboard.render import formats
from xbench.leaderboard.render.tables import Heading, Table, TableEntry, duration
from xbench.leaderboard.render.terminal import terminal
from xbench.runner.suites.definition import SuiteStep, load_suite
from xbench.store.plans import write_plan

# The options that say what is computed, by the name that argparse stores them under.
_SET_BY_THE_FILE = {
    "--task": "task",
    "--explainer": "explainer",
    "--model": "model",
    "--protocol": "protocol",
    "--metric": "metrics",
    "--seed": "seeds",
    "--split": "split",
    "--max-length": "max_length",
    "--labels": "labels",
    "--head": "head",
    "--special-tokens": "special_tokens",
    "--fit-task": "fit_task",
    "--reference-model": "reference_model",
    "--pairs": "pairs",
    "--ceiling": "ceiling",
    "--both-models": "both_models",
    "--plant": "plant",
    "--plant-seed": "plant_seed",
}


def run_suite(args: argparse.Namespace) -> int:
    for option, name in _SET_BY_THE_FILE.items():
        if getattr(args, name) != args.parser.get_default(name):
            raise UsageError(f"{option} does not go with --suite. Set it in {args.suite} instead.")
    if args.unit:  # It renames the protocol, so the tables would not be those of the suite's plan.
        raise UsageError("--unit does not go with --suite. Name a protocol that sets ranking.unit.")
    if args.budget is not None:
        raise UsageError(
            "--budget does not go with --suite, whose steps run one after another. See the cost "
            "with --estimate, and lower it with --limit or --part."
        )
    suite = load_suite(args.suite)
    plan, steps = suite.plan(), suite.steps(arguments.options_of(args), args.part or ())
    with redirect_stdout(sys.stderr):  # What a user's explainer prints is not the result.
        costs = _costs(steps)
    if args.estimate:
        write(formats.as_json(costs) if args.json else _cost_table(costs))
        return 0
    note(_cost_table(costs))

    from xbench.runner.run import run

    write_plan(args.out, suite.name, plan)
    with redirect_stdout(sys.stderr):
        for number, step in enumerate(steps, start=1):
            where = f"{step.task}, {step.options.protocol} protocol"
            if step.options.plant:
                where += f", shortcut {step.options.plant} with seed {step.options.plant_seed}"
            note(f"Step {number} of {len(steps)}, in part {step.part}: {where}.")
            run(step.explainers, [step.task], step.options)
    show(load_results([args.out]), args.json)
    return 0


def _costs(steps: list[SuiteStep]) -> list[dict[str, Any]]:
    from xbench.runner.suites.estimate import estimate

    return [
        {
            "part": part,
            "cells": cost.cells,
            "pending": cost.pending,
            "seconds": cost.answering + sum(cost.seconds.values()),
            "seconds_by_explainer": dict(cost.seconds),
            "not_counted": list(cost.uncounted),
        }
        for part, cost in estimate(steps).items()
    ]


def _cost_table(costs: list[dict[str, Any]]) -> str:
    def row(name: str, cells: int, pending: int, seconds: float) -> list[TableEntry]:
        return [
            *map(
                TableEntry, [name, str(cells), str(pending), duration(seconds) if seconds else "–"]
            )
        ]

    columns = ["cells", "pending", "seconds"]
    rows = [row(cost["part"], *(cost[name] for name in columns)) for cost in costs]
    if len(costs) > 1:
        rows.append(row("in all", *(sum(cost[name] for cost in costs) for name in columns)))
    notes = [
        f"Not counted in {cost['part']}: {'; '.join(cost['not_counted'])}."
        for cost in costs
        if cost["not_counted"]
    ]
    headings = [*map(Heading, ["part", "cells", "to compute", "time"])]
    return terminal(
        [Table("Rough cost, in one process on this machine", headings, rows, [], notes)]
    )
