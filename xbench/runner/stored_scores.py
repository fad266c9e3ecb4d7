"""One explainer's scores on one experiment: which are missing, and how each is stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from string import Template

from xbench.explainers.resolve import ExplainerSpec
from xbench.identity import keys
from xbench.metrics.case import Score
from xbench.metrics.metric import Metric
from xbench.runner.experiment import Experiment
from xbench.runner.job import Job, groups
from xbench.store.schema import CEILING, FAILURES, FORCED
from xbench.store.series import Record, Store
from xbench.tasks import Example

# By example id: the metrics that it has no score for.
Missing = dict[str, list[Metric]]

# Examples whose stored rows are in memory together.
_READ_AT_ONCE = 512
# What a score repeats of its attribution, since an export keeps only the scores.
_OF_ATTRIBUTION = (
    *("seconds", "forward_rows", "fit_seconds", "hardware"),
    *("explained_in", "constant", "truncated", "twin_agrees"),
)


class StoredScores:
    """Without an explainer, these are the scores of the ceiling, which a search finds."""

    def __init__(
        self,
        job: Job,
        store: Store,
        explainer: ExplainerSpec | None = None,
        seed: int = 0,
        explainer_key: str = CEILING,
        attribution_key: str = CEILING,
    ) -> None:
        experiment, self._explainer = job.experiment, explainer
        key = keys.scores(attribution_key, experiment.examples_key, experiment.protocol_key)
        names = {"explainer": explainer.name if explainer else CEILING, "seed": seed}
        names |= {"attribution_key": attribution_key, **_shared_columns(experiment)}
        self.series = store.series("scores", key, names)
        self.metric_keys = {
            metric.name: keys.metric(
                metric.version, experiment.protocol.later_rules(metric.sections)
            )
            for metric in job.metrics
        }
        self._watched = experiment.target.watched_name
        self._same_text = _first_occurrences(experiment.task.examples)
        self._columns = {
            "explainer_key": explainer_key,
            "explainer_role": explainer.preset.role if explainer else CEILING,
            "explainer_version": explainer.preset.version if explainer else 1,
            "model_change": experiment.model_change,
            "model_kind": experiment.model.kind,
        }

    def missing(
        self,
        examples: Sequence[Example],
        metrics: Sequence[Metric],
        sample: str | None = None,
        attributions: Mapping[str, Record] | None = None,
    ) -> Missing:
        """A failure counts as missing, and so does a score whose attribution --force replaced."""
        explained_in = {one: row["explained_in"] or "" for one, row in (attributions or {}).items()}
        forced = {one: run for one, run in explained_in.items() if run.endswith(FORCED)}
        missing: Missing = {}
        for ids in groups([example.id for example in examples], _READ_AT_ONCE):
            done = {
                (row["example_id"], row["metric"], row["metric_key"])
                for row in self.series.get(ids)
                if row["sample"] == sample
                and not (row["reason"] or "").startswith(FAILURES)
                and (row["explained_in"] or "") >= forced.get(row["example_id"], "")
            }
            for one in ids:
                if own := [
                    m for m in metrics if (one, m.name, self.metric_keys[m.name]) not in done
                ]:
                    missing[one] = own
        return missing

    def adopt(self, rows: Sequence[Record]) -> None:
        """Store rows that were computed on an earlier version of the task's data."""
        repeats = self._same_text
        self.series.add([row | {"same_text": repeats.get(row["example_id"])} for row in rows])

    def row(
        self,
        example: Example,
        metric: Metric,
        score: Score,
        attribution: Record | None = None,
        sample: str | None = None,
    ) -> Record:
        """`attribution` gives the cost, and the run that a later --force would retire."""
        x, y = zip(*score.curve, strict=True) if score.curve else (None, None)
        x_axis, y_axis = metric.axes or (None, None)
        y_axis = y_axis and Template(y_axis).safe_substitute(watched=self._watched)
        return {
            **self._columns,
            **{name: (attribution or {}).get(name) for name in _OF_ATTRIBUTION},
            "example_id": example.id,
            "metric": metric.name,
            "metric_key": self.metric_keys[metric.name],
            "metric_role": metric.role,
            "higher_is_better": metric.higher_is_better,
            "selected_on": self._explainer.selected_on(metric.name) if self._explainer else "test",
            "value": score.value,
            "reason": score.reason,
            "group": score.group or example.group,
            "same_text": self._same_text.get(example.id),
            "reducer": score.reducer,
            "parts": score.parts,
            "sample": sample,
            "curve_x": x,
            "curve_y": y,
            "x_axis": x_axis,
            "y_axis": y_axis,
        }


def input_of(example: Example) -> Hashable:
    """Equal for two examples that ask the model the same thing, but perhaps for spacing."""
    texts = [text and " ".join(text.split()) for text in (example.text, example.text_pair)]
    return *texts, example.entity, example.target, example.foil, example.response


def _first_occurrences(examples: Sequence[Example]) -> dict[str, str]:
    """For the id of each example whose text is there more than once, the id of the first one."""
    alike = defaultdict(list)
    for example in examples:
        alike[input_of(example)].append(example.id)
    return {one: ids[0] for ids in alike.values() if len(ids) > 1 for one in ids}


def _shared_columns(experiment: Experiment) -> Record:
    """These name a series. One more would file every stored score again, so add it to the rows."""
    task = experiment.task
    return experiment.names | {
        "protocol": experiment.protocol.name,
        "is_slice": task.is_slice,
        **({"subsets": task.subsets} if task.subsets else {}),
        "data_key": task.key,
        "model_key": keys.named_model(experiment.model.key, experiment.target.classes),
        "protocol_key": experiment.protocol_key,
        "examples_key": experiment.examples_key,
    }
