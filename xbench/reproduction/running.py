"""Doing one part of a study. Training and runs resume by themselves, so the part does too."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xbench.console import note
from xbench.errors import TrainingFailed
from xbench.files import write_whole
from xbench.leaderboard import load_results
from xbench.leaderboard.current import attributions_behind
from xbench.leaderboard.export import export
from xbench.leaderboard.statistics.agreement import tau_b
from xbench.reproduction.folder import StudyFolder
from xbench.reproduction.study import StudyPart, StudyRun
from xbench.runner.options import Options
from xbench.runner.run import run as run_explainers
from xbench.runner.train import trainer_for
from xbench.training.trainer import Trainer


def do_part(part: StudyPart, folder: StudyFolder, options: Options) -> None:
    failures = _train(part, folder, options)
    for name, run in part.runs.items():
        models = [model for model in run.explainers if model not in failures]
        for model in models:
            note(f"{part.name}: the run {name} on {model}.")
            own = replace(
                run_options(part, run, folder, options),
                model=str(folder.model(part, model)),
                reference_model=run.reference and str(folder.model(part, run.reference)),
                out=folder.store(part, name),
            )
            run_explainers(run.explainers[model], part.tasks_of(run), own)
        if models:
            _export(part, name, folder)
    folder.finish(part, failures)


def _train(part: StudyPart, folder: StudyFolder, options: Options) -> dict[str, str]:
    """Returns why each model that could not be trained could not."""
    failures: dict[str, str] = {}
    for name, model in part.models.items():
        if model.start in failures:
            failures[name] = f"It starts from {model.start}, which could not be trained."
            continue
        note(f"{part.name}: the model {name}.")
        start = str(folder.model(part, model.start)) if model.start else part.start
        try:
            trainer(part, name, start, options).save(folder.model(part, name), name)
        except TrainingFailed as error:  # Such as an infeasible bound. That is a result too.
            note(str(error))
            failures[name] = str(error)
    return failures


def trainer(part: StudyPart, name: str, start: str, options: Options) -> Trainer:
    model = part.models[name]
    seeds = [part.seed + model.seed_offset]
    own = replace(options, model=start, seeds=seeds, max_length=part.max_length)
    return trainer_for(model.kind, model.learns or part.task, model.preset, model.set, own)


def run_options(part: StudyPart, run: StudyRun, folder: StudyFolder, options: Options) -> Options:
    """What all the models of a run share."""
    protocol = run.protocol
    if protocol in part.protocols:
        write_whole(folder.protocol(protocol), json.dumps(part.protocols[protocol]))
        protocol = str(folder.protocol(protocol))
    chosen: dict[str, Any] = run.model_dump(include={"metrics", "limit", "pairs"})
    return replace(options, **chosen, protocol=protocol, max_length=part.max_length)


def _export(part: StudyPart, name: str, folder: StudyFolder) -> None:
    stores = [folder.store(part, name)]
    results = load_results(stores)
    export(results.compact, stores, folder.export(part, name), public_data=True)
    if other := part.runs[name].agreement_with:
        taus = _agreements(attributions_behind(results.scores, stores), other)
        write_whole(folder.agreement(part, name), taus.to_csv(index=False))


def _agreements(attributions: pd.DataFrame, other: str) -> pd.DataFrame:
    """Kendall's tau with the other model's attribution, on absolute scores of all tokens."""
    names = ["task", "explainer", "example_id"]
    is_other = attributions["model"] == other
    both = attributions[~is_other].merge(attributions[is_other][[*names, "scores"]], on=names)
    pairs = zip(both["scores_x"], both["scores_y"], strict=True)
    taus = [tau_b(np.abs(first), np.abs(second)) for first, second in pairs]
    return both[["model", *names]].assign(value=np.array(taus, dtype=float).round(6))
