"""`xbench export inputs`: what another tool has to explain, one JSON object per line."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xbench.console import note
from xbench.errors import UsageError
from xbench.files import refuse_to_replace, write_output
from xbench.kinds import KINDS
from xbench.models import Encoded, Model
from xbench.runner.experiment import build_experiment
from xbench.runner.job import Job
from xbench.runner.options import Options
from xbench.runner.plan import Planner
from xbench.runner.predictions import cases_of
from xbench.runner.stages.pairs import Pairs, PairStage
from xbench.tasks import Task


def export_inputs(task_source: Any, output: Path, options: Options) -> None:
    planner, task = Planner([], options), options.task(task_source)
    refuse_generated(task)
    refuse_to_replace(output, task.files)

    def plan() -> Job:
        model = planner.models.for_task(task)
        return planner.job(build_experiment(task, model, planner.protocol, options), [])

    job = planner.models.once_trained(plan)
    for message in job.experiment.notes:
        note(message)
    with job.session():
        lines = [json.dumps(_line(job.experiment.model, item)) + "\n" for item in _inputs(job)]
    write_output(output, "".join(lines), protected=task.files)
    note(f"Wrote {len(lines):,} inputs to {output}. Add `scores` to each, then run: xbench score")


def refuse_generated(task: Task) -> None:
    if KINDS[task.kind].generates:
        raise UsageError(
            f"'{task.name}' has generated answers, whose scores cannot be exchanged in a file. "
            "Wrap the other tool in a function, and run it as in --explainer my.py:function"
        )


def _inputs(job: Job) -> Iterator[Encoded]:
    for chunk in job.experiment.chunks():
        yield from (case.item for case in cases_of(job.experiment, chunk))
    if any(metric.unit in PairStage.units for metric in job.metrics):
        yield from Pairs(job).inputs()


def _line(model: Model, item: Encoded) -> dict[str, Any]:
    return {
        "example_id": item.example.id,
        "text": item.example.text,
        "text_pair": item.example.text_pair,
        "tokens": model.tokens.strings(item),
        "input_ids": item.row.ids.tolist(),
        "token_type_ids": item.row.types.tolist(),
        "eligible": item.eligible.astype(int).tolist(),
        "target": item.target,
        **model.target.exported(item),
    }
