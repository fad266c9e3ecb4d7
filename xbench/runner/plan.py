"""From names to jobs. Planning refuses every mismatch, and trains, explains and stores nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from xbench.console import note
from xbench.errors import UsageError
from xbench.explainers.ivra import saved
from xbench.explainers.resolve import ExplainerSpec, resolve
from xbench.identity.inputs import depends_on
from xbench.kinds import only_for
from xbench.metrics.catalogue import METRICS, bundled_metric
from xbench.metrics.ceiling import SEARCHABLE
from xbench.metrics.metric import Metric
from xbench.metrics.protocol import Protocol, load_protocol
from xbench.metrics.resolve import resolve_metric
from xbench.models import Model
from xbench.runner.experiment import Experiment, build_experiment
from xbench.runner.job import Job
from xbench.runner.model_source import ModelSource
from xbench.runner.options import Options
from xbench.runner.planting import Planting, plant
from xbench.runner.stages import stage_of
from xbench.store.schema import CEILING
from xbench.tasks import FitData, Task, fitting_data
from xbench.tasks.shortcuts import PlantedTask
from xbench.training.record import record_of, split_name


class Planner:
    """Names are resolved on construction, so that a mistyped one costs no wait for data or model.

    A plan is the list that `jobs` returns, after the models that it leaves in `models.pending`.
    """

    def __init__(
        self, explainers: Sequence[Any], options: Options, models: ModelSource | None = None
    ) -> None:
        self.options, self.models = options, models or ModelSource(options)
        self.protocol, self._sources = load_protocol(options.protocol), explainers
        # A user's file is run once for each name, however many tasks there are.
        self._explainers, self._named_metric = cache(self._explainers_for), cache(resolve_metric)
        self._asked_metrics = [*map(resolve_metric, options.metrics)]
        refuse_clashes("metric", [(one.name, one.version) for one in self._asked_metrics])
        self._explainers("classifier")

    def protocol_for(self, kind: str) -> Protocol:
        return self.protocol.for_kind(kind).ranking_by(self.options.unit)

    def jobs(self, tasks: Sequence[Task]) -> list[Job]:
        refuse_clashes("task", [(task.name, task.key) for task in tasks])
        return [job for task in {t.name: t for t in tasks}.values() for job in self._jobs_on(task)]

    def job(
        self,
        experiment: Experiment,
        explainers: Sequence[ExplainerSpec],
        original: Model | None = None,
        fit_data: FitData | None = None,
    ) -> Job:
        """With the metrics that apply. `original` is the model that a changed one was made from."""
        metrics = self._metrics_for(experiment)
        if not all(metric.is_bundled for metric in metrics):
            depends_on("unknown")
        reference = original or experiment.model
        if any(stage_of(metric).uses_reference_model for metric in metrics):
            reference = self.models.reference_for(reference)
        return Job(experiment, explainers, metrics, self.options, reference, fit_data)

    def _jobs_on(self, task: Task) -> Iterator[Job]:
        """One on the task's model, and one on each model that an explainer derives from it."""
        task = self.protocol.applied_to(task)
        model = self.models.for_task(task)
        planting = plant(task, model, self.models, self.options) if self.options.plant else None
        if planting:
            task, model = planting.task, planting.model
        if not (explainers := self._explainers(model.kind)):
            raise UsageError(
                f"Name an explainer for '{task.name}' with --explainer. See: xbench list explainers"
            )
        task, explainers = _with_training_record(task, model, explainers)
        for explainer in explainers:
            explainer.check(model)
        changes = {
            one.name: change for one in explainers if (change := one.hook("model_change", model))
        }
        refuse_clashes("model", [(model.name + c.suffix, c.preset) for c in changes.values()])
        if self.options.both_models and not changes:
            raise UsageError(
                "--both-models needs a second model, and no explainer here makes one from "
                f"{model.name}. Leave it out, or add --explainer bcos for a classifier."
            )
        plain = [explainer for explainer in explainers if explainer.name not in changes]
        asked = self._asked(model.kind)
        learns = any(stage_of(metric).needs_fit_data for metric in asked)
        learns = learns or any(explainer.fits for explainer in plain)
        data = self._fit_data(task, planting) if learns or changes else None

        def job_on(own: Model, chosen: Sequence[ExplainerSpec], suffix: str | None = None) -> Job:
            evaluated = data.evaluated if data else None
            experiment = build_experiment(
                task,
                own,
                self.protocol_for(own.kind),
                self.options,
                evaluated=evaluated,
                model_change=suffix,
            )
            job = replace(self.job(experiment, chosen, model, data), planting=planting)
            for stage in dict.fromkeys(map(stage_of, job.metrics)):
                stage.check(job)
            return job

        if plain:
            yield job_on(model, plain)
        else:  # The original is listed only for its accuracy, to compare the changed one's with.
            job = job_on(model, [resolve("random")])
            yield replace(job, metrics=[metric for metric in job.metrics if metric.always])
        both = self.options.both_models
        others = [explainer for explainer in plain if both or explainer.preset.role == "floor"]
        for explainer in explainers:
            if data and (change := changes.get(explainer.name)):
                changed = self.models.changed(model, change, task, data)
                note(f"{explainer.name} explains a new model, and is listed under {changed.name}.")
                yield job_on(
                    changed, [explainer, *_able_to_explain(changed, others)], change.suffix
                )

    def _fit_data(self, task: Task, planting: Planting | None) -> FitData:
        return (
            planting.fit_data() if planting else fitting_data(task, self.options.task_to_fit_on())
        )

    def _explainers_for(self, kind: str) -> list[ExplainerSpec]:
        protocol = self.protocol_for(kind)
        defaults = protocol.explainers, protocol.shared_settings(kind)
        found = [resolve(one, *defaults) for one in self._sources or protocol.compares]
        refuse_clashes("explainer", [(one.name, one.key or id(one.method)) for one in found])
        # `IxG` is `ixg`, and must not compete with itself.
        spelt: dict[tuple[str, str], ExplainerSpec] = {}
        for one in found:
            spelt.setdefault(("".join(one.name.casefold().split()), one.key or one.name), one)
        return list(spelt.values())

    def _asked(self, kind: str) -> list[Metric]:
        defaults = self.protocol.for_kind(kind).metrics
        return self._asked_metrics or [*map(self._named_metric, defaults)]

    def _metrics_for(self, experiment: Experiment) -> list[Metric]:
        """Those asked for, or else the protocol's defaults that apply; and then the model's own."""
        chosen = []
        asked = self._asked(experiment.model.kind)
        for metric in asked if self._asked_metrics else _with_truth(asked, experiment.task):
            if not (reason := _why_not(metric, experiment)):
                chosen += [metric, *map(bundled_metric, metric.controls)]
            elif self._asked_metrics:
                way_out = "choose another task: xbench list tasks"
                if metric.needs == "shortcut":
                    way_out = "plant one, as with --plant token"
                raise UsageError(
                    f"{metric.name} is undefined on '{experiment.task.name}': {reason}. Leave it "
                    f"out, or {way_out}"
                )
        if not chosen:
            note(f"None of the default metrics of '{self.protocol.name}' applies; see --metric.")
        if self.options.ceiling:
            _check_ceiling(experiment, chosen)
        always = [bundled_metric(name) for name in METRICS if METRICS[name].always]
        chosen += [metric for metric in always if not _why_not(metric, experiment)]
        return list({metric.name: metric for metric in chosen}.values())


def refuse_clashes(what: str, named: Sequence[tuple[str, Any]]) -> None:
    for name, count in Counter(name for name, _ in set(named)).items():
        if count > 1 or (what, name) == ("explainer", CEILING):
            raise UsageError(
                f"The {what} name '{name}' is taken, and results are filed by name. "
                f"Give each {what} a name of its own."
            )


def _able_to_explain(changed: Model, explainers: Sequence[ExplainerSpec]) -> list[ExplainerSpec]:
    """The others get a note and no refusal, which could come only after the training."""
    able = []
    for explainer in explainers:
        try:
            explainer.check(changed)
            able.append(explainer)
        except UsageError as error:
            note(f"{explainer.name} runs only on the original model. {error}")
    return able


def _with_training_record(
    task: Task, model: Model, explainers: Sequence[ExplainerSpec]
) -> tuple[Task, list[ExplainerSpec]]:
    """If xbench trained the model: what it saw, what guided it, and what was saved with it."""
    record = record_of(model.module)
    if {task.key, split_name(task.name, task.split)}.intersection(record.get("trained_on") or ()):
        warning = f"{model.name} was trained on these very examples, which flatters its scores."
        task = replace(task, notes=(*task.notes, warning))
    guided = record.get("guided", {})
    return task, [
        replace(saved.adopt(one, model), guided=guided.get(one.preset_name, ()))
        for one in explainers
    ]


def _with_truth(defaults: Sequence[Metric], task: Task) -> list[Metric]:
    """Where the truth is known, its metrics come first, and take the place of plausibility."""
    if isinstance(task, PlantedTask):
        own = [name for name, metric in METRICS.items() if metric.needs == "shortcut"]
    elif task.has_swapped_answers:
        own = [name for name, metric in METRICS.items() if metric.needs == "swapped answers"]
    else:
        group = task.name.partition("/")[0] if task.subsets else task.name
        own = [name for name, metric in METRICS.items() if group in metric.default_on]
    truth = [bundled_metric(name) for name in own if METRICS[name].role == "truth"]
    return [*truth, *(one for one in defaults if not (truth and one.needs == "rationales"))]


def _why_not(metric: Metric, experiment: Experiment) -> str | None:
    task, target = experiment.task, experiment.target
    annotated = any(example.rationale is not None for example in task.examples)
    offers = {
        "labels": any(gold is not None for gold in experiment.gold.values()),
        "rationales": annotated or bool(experiment.overrides.rationales),
        "classes": bool(target.classes),
        "probabilities": target.has_probabilities,
        "shortcut": isinstance(task, PlantedTask),
        "swapped answers": task.has_swapped_answers,
    }
    lacking = target.gold_name if metric.needs == "labels" else metric.needs
    return (
        only_for(metric.kinds, target.kind)
        or (None if offers.get(metric.needs or "", True) else f"it has no {lacking}")
        or stage_of(metric).why_not(experiment)
    )


def _check_ceiling(experiment: Experiment, metrics: Sequence[Metric]) -> None:
    if not any(metric.name in SEARCHABLE for metric in metrics):
        raise UsageError(f"--ceiling needs one of these metrics: {', '.join(SEARCHABLE)}.")
    if experiment.protocol.ranking.sign == "positive":
        raise UsageError(
            f"Under '{experiment.protocol.name}' a score also depends on how many tokens are "
            "positive, so the best ranking is no ceiling. Leave out --ceiling, or choose another "
            "--protocol."
        )
