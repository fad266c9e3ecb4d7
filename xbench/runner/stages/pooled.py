"""Computes the metrics whose value depends on other examples, such as macro-F1 and consistency."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from xbench.metrics.case import Score
from xbench.metrics.states import token_states
from xbench.runner.entry import with_scores
from xbench.runner.job import groups
from xbench.runner.predictions import cases_of
from xbench.runner.stages.base import Advance, Piece, Stage, metrics_in
from xbench.store.schema import FAILED


class CountStage(Stage):
    """Metrics of the gold and the predicted classes of the whole sample."""

    units = ("counts",)
    title, noun = "Counting on", "metric"
    follows_shard = False

    @property
    def sample(self) -> str:
        return self.experiment.sample_key

    def pieces(self) -> list[Piece]:
        return groups(self.job.options.share.of(range(len(self.metrics))), 1)

    def compute(self, piece: Piece, advance: Advance) -> None:
        experiment, chunks = self.experiment, list(self.experiment.chunks())
        for metric in (self.metrics[number] for number in piece):
            missing = [
                [
                    entry
                    for entry in self.entries
                    if metric in metrics_in(self.missing(entry, chunk))
                ]
                for chunk in chunks
            ]
            if any(missing):
                cases = (
                    case for chunk in chunks for case in cases_of(experiment, chunk, self.store)
                )
                gold, predicted = zip(*((case.gold, case.predicted) for case in cases), strict=True)
                scores = iter(metric.function(gold, predicted, len(experiment.target.classes)))
                for chunk, entries in zip(chunks, missing, strict=True):
                    own = list(islice(scores, len(chunk)))
                    for entry in entries:
                        self.add(entry, chunk, metric, own)
            advance(1)


class BatchStage(Stage):
    """Metrics of fixed batches of the sample, which are the same for every explainer."""

    units = ("batch",)
    title, noun = "Comparing examples of", "batch"

    @property
    def sample(self) -> str:
        return self.experiment.sample_key

    def pieces(self) -> list[Piece]:
        return groups(self.job.options.share.of(range(len(self.job.blocks))), 1)

    def compute(self, piece: Piece, advance: Advance) -> None:
        for number in piece:
            self._compute_batch(number)
            advance(1)

    def _compute_batch(self, number: int) -> None:
        examples = self.job.blocks[number]
        missing = {entry: metrics_in(self.missing(entry, examples)) for entry in self.entries}
        if not any(missing.values()):
            return
        cases = cases_of(self.experiment, examples, self.store)
        states = token_states(self.experiment.model, [case.item.row for case in cases])
        for entry, metrics in missing.items():
            stored = entry.stored(examples)
            for metric in metrics:
                # With a gap, it would be scored on other pairs than its rivals are.
                scores = [Score(None, f"{FAILED} on an example of the batch")] * len(cases)
                if len(stored) == len(cases):
                    explained = [with_scores(c, stored[c.item.example.id]) for c in cases]
                    scores = metric.function(explained, states)
                # Where a metric resamples whole batches, each needs a name of its own.
                grouped = [replace(s, group=s.group and f"{s.group} {number}") for s in scores]
                self.add(entry, examples, metric, grouped)
