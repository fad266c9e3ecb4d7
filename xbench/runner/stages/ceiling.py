"""`--ceiling`: stores the best value that a search finds, as if it were one more explainer's."""

from __future__ import annotations

from collections.abc import Container, Sequence

from xbench.metrics.case import Score, attempt
from xbench.metrics.ceiling import SEARCHABLE, ceiling
from xbench.runner.entry import Entry
from xbench.runner.job import Job
from xbench.runner.predictions import cases_of
from xbench.runner.stages.base import Advance, Piece, Stage
from xbench.runner.stages.examples import ExampleStage
from xbench.runner.stored_scores import StoredScores
from xbench.store.series import Store
from xbench.tasks import Example


class CeilingStage(ExampleStage):
    units = ()
    title = "Searching for the ceiling on"
    passes = 1
    calls = Stage.calls

    def __init__(self, job: Job, store: Store, entries: Sequence[Entry]) -> None:
        super().__init__(job, store, entries)
        self.scores = StoredScores(job, store)
        self.searched = [metric for metric in job.metrics if metric.name in SEARCHABLE]

    def lacking(self, examples: Sequence[Example]) -> list[Container[str]]:
        return [self.scores.missing(examples, self.searched)]

    def compute(self, piece: Piece, advance: Advance) -> None:
        model, protocol, examples = (
            self.experiment.model,
            self.experiment.protocol,
            self.named(piece),
        )
        missing = self.scores.missing(examples, self.searched)
        for case in cases_of(self.experiment, examples, self.store):
            example, rows = case.item.example, []
            with model.engine.scope():
                for metric in missing.get(example.id, ()):
                    best = Score(None, case.flaw)
                    if not case.flaw:
                        best = attempt(ceiling, model, case, protocol, metric.name)
                    rows.append(self.scores.row(example, metric, best))
            self.scores.series.add(rows)  # A search takes seconds, so each example is a shard.
            advance(1)
