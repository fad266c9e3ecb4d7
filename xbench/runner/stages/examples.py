"""Explains the examples, and computes the metrics that each has of its own, a chunk at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from xbench.identity import keys
from xbench.metrics import naopc
from xbench.metrics.case import Case, Score, attempt
from xbench.metrics.catalogue import bundled_metric
from xbench.metrics.erasure import evaluate, watched_class
from xbench.metrics.metric import Metric
from xbench.runner.entry import Entry, Failure, with_scores
from xbench.runner.predictions import cases_of
from xbench.runner.stages.base import Advance, Piece, Stage
from xbench.store.series import Record
from xbench.tasks import Example


@dataclass(eq=False)
class _Wanted:
    """One missing score."""

    entry: Entry
    metric: Metric
    case: Case
    attribution: Record | Failure


class ExampleStage(Stage):
    units: ClassVar[tuple[str, ...]] = ("example", "perturbation", "model")
    title = "Explaining and scoring"

    @property
    def passes(self) -> int:
        return len(self.entries)

    def calls(self, entry: Entry) -> bool:
        return bool(entry.unexplained(self.job.own))

    def pieces(self) -> list[list[str]]:
        return [[example.id for example in chunk] for chunk in self.experiment.chunks(self.job.own)]

    def compute(self, piece: Piece, advance: Advance) -> None:
        examples = self.named(piece)
        cases = cases_of(self.experiment, examples, self.store)
        inputs, wanted = [case.item for case in cases if not case.exclusion], []
        for entry in self.entries:
            entry.borrow(inputs)
            rows: dict[str, Record | Failure] = {
                case.item.example.id: Failure(case.exclusion) for case in cases if case.exclusion
            }
            advance(len(rows))
            rows |= entry.attribute(inputs, entry.attributions, advance)
            stored = {one: row for one, row in rows.items() if not isinstance(row, Failure)}
            missing = entry.scores.missing(examples, self.metrics, None, stored)
            for one, case in zip(piece, cases, strict=True):
                case = with_scores(case, stored[one]) if one in stored else case
                wanted += [_Wanted(entry, m, case, rows[one]) for m in missing.get(one, ())]
        scores = self._scores(wanted)
        for entry in self.entries:
            own = (one for one in wanted if one.entry is entry)
            entry.scores.series.add([self._row(one, scores[one]) for one in own])

    def lacking(self, examples: Sequence[Example]) -> list[Container[str]]:
        """For each part of its work, such as one entry's scores, the examples that it lacks."""
        unexplained = [entry.unexplained(examples) for entry in self.entries]
        return [*unexplained, *(self.missing(entry, examples) for entry in self.entries)]

    def named(self, ids: Piece) -> list[Example]:
        return [self._examples[one] for one in ids]

    @cached_property
    def _examples(self) -> dict[str, Example]:
        return {example.id: example for example in self.experiment.sample}

    def _row(self, wanted: _Wanted, score: Score) -> Record:
        attribution = wanted.attribution
        if isinstance(attribution, Failure):
            attribution = {"explained_in": self.store.run}
        return wanted.entry.scores.row(wanted.case.item.example, wanted.metric, score, attribution)

    def _scores(self, wanted: Sequence[_Wanted]) -> dict[_Wanted, Score]:
        model, scores = self.experiment.model, {}
        # Every explainer's perturbed inputs go to the engine together, so that none runs twice.
        perturbing: dict[int, list[_Wanted]] = defaultdict(list)
        of_model: dict[str, list[_Wanted]] = defaultdict(list)
        for one in wanted:
            metric = one.metric
            if metric.expectation and one.entry.explainer.preset.role == "floor":
                metric = bundled_metric(metric.expectation)
            failed = isinstance(one.attribution, Failure) and one.attribution.reason
            if metric.of_explanations and (reason := one.case.flaw or failed):
                scores[one] = Score(None, reason)
            elif metric.unit == "model":
                of_model[metric.name].append(one)
            elif metric.unit == "perturbation":
                perturbing[id(one.entry.protocol)].append(one)
            else:
                scores[one] = attempt(metric.function, one.case, one.entry.protocol)
        limits: dict[str, tuple[float, float] | str] = {}
        for group in perturbing.values():
            requests = [(one.metric.function, self._with_limits(one, limits)) for one in group]
            scores.update(
                zip(group, evaluate(model, requests, group[0].entry.protocol), strict=True)
            )
        for group in of_model.values():
            results = group[0].metric.function(model, [one.case for one in group])
            scores.update(zip(group, results, strict=True))
        return scores

    def _with_limits(self, wanted: _Wanted, known: dict[str, tuple[float, float] | str]) -> Case:
        case, one = wanted.case, wanted.case.item.example.id
        if wanted.metric.needs != "limits":
            return case
        known[one] = known.get(one) or self._limits(case)
        return replace(case, limits=known[one])

    def _limits(self, case: Case) -> tuple[float, float] | str:
        """NAOPC's limits are searched for once per example, and stored for later explainers."""
        model, protocol, one = self.experiment.model, self.experiment.protocol, case.item.example.id
        rules = protocol.rules("naopc", "search")
        for name in ("pooling", "sign", "ties"):  # A search ranks no scores.
            del rules["naopc"]["ranking"][name]
        watched = watched_class(model, case, protocol)
        key = keys.aopc_limits(self.experiment.task.key, model.key, rules, watched)
        series = self.store.series("limits", key, self.experiment.names)
        for row in series.get([one]):
            return row["lower"], row["upper"]
        found = attempt(naopc.limits, model, case, protocol)
        if isinstance(found, Score):
            return str(found.reason)
        series.add([{"example_id": one, **found._asdict()}])
        return found.lower, found.upper
