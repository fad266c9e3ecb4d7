"""Explaining a user's own texts with one explainer, for `xbench.Explainer` and `xbench explain`."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from xbench.console import note, progress, withheld
from xbench.errors import RunError, UsageError, blaming, counted
from xbench.explainers.calling import Method, example_seed
from xbench.explainers.ivra import saved
from xbench.explainers.resolve import ExplainerSpec, resolve
from xbench.explanation import Explanation
from xbench.kinds import KINDS
from xbench.metrics.protocol import load_protocol
from xbench.models import Encoded, Model
from xbench.models.checks import check_on_examples
from xbench.models.loading import note_special_tokens
from xbench.models.targets.base import Query
from xbench.models.units import POOLS, Unit, Units
from xbench.runner import answering
from xbench.runner.answering import Answered, AskedOutputs
from xbench.runner.fits import Fits
from xbench.runner.model_source import ModelSource
from xbench.runner.options import Options
from xbench.runner.queries import BadTextError, check_query
from xbench.tasks import Task, fitting_data, members
from xbench.tasks.task import WHOLE

# So many texts are encoded and sorted by length together, which bounds the memory.
_TEXTS_AT_ONCE = 256
# Stands for the user's contexts where no task is named, and so gives the default prompt.
_CONTEXTS = Task("context", WHOLE, (), "", kind="generation")


class TextExplainer:
    """One explainer on one model, loaded, checked and fitted. It stores no results.

    The task, or else the one to fit on, gives the default model and the prompt. `with_contexts`
    makes a language model write answers, where it would otherwise be asked for its next token.
    """

    def __init__(
        self,
        source: Any,
        task_source: Any,
        options: Options,
        with_contexts: bool = False,
        models: ModelSource | None = None,
    ) -> None:
        explainer, protocol = resolve(source), load_protocol(options.protocol)
        protocol.ranking_by(options.unit)  # Refuses an unknown unit before anything is loaded.
        fit_task = options.task_to_fit_on()
        task = fit_task if task_source is None else options.task(members(task_source)[0])
        fit_task = fit_task or task
        models = models or ModelSource(options)
        self._with_contexts = partial(TextExplainer, source, task_source, options, True, models)
        with_contexts = with_contexts or all(KINDS[k].generates for k in explainer.preset.kinds)
        self.model = model = _explained_model(
            explainer,
            task and protocol.applied_to(task),
            fit_task,
            options,
            models,
            protocol.applied_to(_CONTEXTS) if with_contexts else None,
        )
        self._unit = cast(Unit, options.unit or "token")
        if model.generates:  # Its explainers take the protocol's unit among their settings.
            rules = protocol.for_kind(model.kind).ranking_by(options.unit)
            explainer = resolve(source, rules.explainers, rules.shared_settings(model.kind))
            self._unit = rules.ranking.unit
        self._explainer = saved.adopt(explainer, model)
        self._target = model.target.with_labels(options.labels, {})
        (self._seed,) = options.seeds
        self._method = _method(self._explainer, model, fit_task, self._seed)
        # The most tokens that the model has been checked on, alone and in a batch.
        self._checked_alone = self._checked_in_batch = 0
        self._said: set[str] = set()
        self.description = f"{self._explainer.name} on {model.name}, by {self._unit}"
        # The data files that were read, which no output may replace.
        self.files = tuple(path for one in (task, fit_task) if one for path in one.files)

    def suiting(self, queries: Sequence[Query]) -> TextExplainer:
        """Itself or, for a language model that is given contexts, a twin that writes answers."""
        has_contexts = any(query.context is not None for query in queries)
        return self._twin if has_contexts and not self.model.generates else self

    @cached_property
    def _twin(self) -> TextExplainer:
        return self._with_contexts()

    def one(self, query: Query) -> Explanation:
        """Raises whatever keeps the text from being explained."""
        (result,) = self._results([query], lambda _: None)
        if isinstance(result, Exception):
            raise result
        if result.truncated:
            note(f"Truncated the text to {self.model.tokens.limit}.")
        return result

    def many(
        self, queries: Sequence[Query], name: Callable[[int], str] = "at index {}".format
    ) -> Iterator[Explanation]:
        """One explanation for each query, in order. One that failed has an `error`.

        If every usable text fails, the cause is likely not in the texts, so it is raised and
        nothing is yielded. `name` says which text an index is, for the notes.
        """
        held: list[Explanation] = []  # Failures wait here until one text has succeeded.
        cause: Exception | None = None
        failed: dict[int, str] = {}
        cut: list[int] = []
        for index, result in enumerate(self._in_turn(queries)):
            if isinstance(result, Exception):
                if cause is None and not isinstance(result, BadTextError):
                    cause = result
                failed[index] = str(result)
                result = self._failure(queries[index], result)
            elif result.truncated:
                cut.append(index)
            held.append(result)
            if len(failed) <= index:
                yield from held
                held.clear()
        if held and cause:
            raise cause
        yield from held
        if cut:
            note(
                f"Truncated {counted(len(cut), 'text')} to {self.model.tokens.limit}, "
                f"the first {name(cut[0])}. Each is marked as `truncated`."
            )
        if failed:
            note(
                f"{len(failed):,} of {counted(len(queries), 'text')} could not be explained. Each "
                f"has an `error` that says why. The first is the one {name(min(failed))}: "
                f"{failed[min(failed)]}"
            )

    def _in_turn(self, queries: Sequence[Query]) -> Iterator[Explanation | Exception]:
        with progress(self._explainer.name, len(queries), "text") as bar:
            for start in range(0, len(queries), _TEXTS_AT_ONCE):
                yield from self._results(queries[start : start + _TEXTS_AT_ONCE], bar.update)

    def _results(
        self, queries: Sequence[Query], advance: Callable[[int], Any]
    ) -> list[Explanation | Exception]:
        results: dict[int, Explanation | Exception] = {}
        ready: list[tuple[int, Encoded, int | None]] = []
        with withheld() as notes:
            for index, query in enumerate(queries):
                try:
                    with blaming("The tokenizer"):
                        ready.append((index, *self._encoded(query)))
                except (UsageError, RunError) as error:
                    results[index] = error
        for message in notes:
            if message not in self._said:
                self._said.add(message)
                note(message)
        advance(len(results))
        self._check([item for _, item, _ in ready])
        with self.model.session():
            for places in self._explainer.batches(self.model, [item for _, item, _ in ready]):
                group = [ready[place] for place in places]
                answers = self._answers({item: asked for _, item, asked in group})
                for (index, _, _), answer in zip(group, answers, strict=True):
                    if isinstance(answer, Exception):
                        results[index] = answer
                    else:
                        results[index] = self._explanation(queries[index], answer)
                advance(len(group))
        return [results[index] for index in range(len(queries))]

    def _check(self, inputs: Sequence[Encoded]) -> None:
        """Again for a longer input, since some models change their ways beyond a certain length."""
        longest, is_batch = max(map(len, inputs), default=0), len(inputs) > 1
        if longest > (self._checked_in_batch if is_batch else self._checked_alone):
            check_on_examples(self.model, [item.example for item in inputs])
            self._checked_alone = max(self._checked_alone, longest)
            self._checked_in_batch = longest if is_batch else self._checked_in_batch

    def _encoded(self, query: Query) -> tuple[Encoded, int | None]:
        check_query(query)
        example, asked = self._target.example_of(query)
        note_special_tokens(self.model, [example])
        (item,) = self.model.encode([example])
        if item.truncated and not item.eligible.any():
            raise BadTextError("The question and the response leave no room for the context.")
        if not item.eligible.any():
            raise BadTextError("The text has no token for this model to read. Give some words.")
        return replace(item, seed=example_seed(self._seed, item)), asked

    def _answers(self, asked: AskedOutputs) -> Sequence[Answered | Exception]:
        """If a batch fails, each input is tried alone, so that an error costs only its own text."""
        shares = answering.can_share_a_pass(self._explainer, self.model)
        if shares or len(asked) > 1:
            with suppress(UsageError, RunError):
                way = answering.in_one_pass if shares else answering.in_separate_passes
                return self._answered(way, asked)
        answers: list[Answered | Exception] = []
        for item, output in asked.items():
            try:
                answers += self._answered(answering.in_separate_passes, {item: output})
            except (UsageError, RunError) as error:
                # A traceback holds on to every tensor of its frames.
                traceback.clear_frames((error.__cause__ or error).__traceback__)
                answers.append(error)
        return answers

    def _answered(self, way: Callable[..., list[Answered]], asked: AskedOutputs) -> list[Answered]:
        with self.model.engine.scope(), blaming(self._explainer.name):
            answers = way(self._method, self.model, asked)
        if any(self.model.engine.rejects(answer.item.row) for answer in answers):
            raise RunError(f"{self.model.name} raises an error on this text.")
        if not all(np.isfinite(self._target.shown_logits(a.item, a.logits)).all() for a in answers):
            raise RunError(
                f"{self.model.name} gives a logit that is not finite. Check its weights."
            )
        if self.model.generates and not all(
            self._target.prediction(a.item, a.logits) for a in answers
        ):
            raise BadTextError(
                f"{self.model.name} gives an empty response. Give one with --response."
            )
        return answers

    def _explanation(self, query: Query, answer: Answered) -> Explanation:
        item, logits, result = answer.item, answer.logits, answer.explained
        # The example of a list of passages holds them joined, which is what offsets count in.
        pair = item.example.text_pair if self.model.generates else query.text_pair
        texts, pool = (query.text or "", pair or ""), POOLS[self._explainer.pooling or "sum"]
        units: list[dict[str, Any]] = [
            {"text": texts[span.segment][span.start : span.end], **span._asdict()}
            | {"score": float(pool(result.scores[positions])), "positions": positions}
            for span, positions in Units(item, self._unit).shown()
        ]
        explanation = Explanation(
            explainer=self._explainer.name,
            tokens=self.model.tokens.strings(item),
            input_ids=item.row.ids.tolist(),
            scores=result.scores.tolist(),
            target=item.target,
            target_name=self._target.describe(item),
            logits=self._target.shown_logits(item, logits).tolist(),
            eligible=item.eligible.tolist(),
            layer_scores=None if result.layers is None else result.layers.tolist(),
            kind=self.model.kind,
            focus=[one for one in item.row.focus if one >= 0],
            headline=self._target.headline(item, logits),
            unit=self._unit,
            units=units,
            text=texts[0],
            text_pair=pair,
            truncated=bool(item.truncated),
        )
        if not self.model.generates:
            return explanation
        response = self._target.prediction(item, logits)
        parts = [*zip(self._target.parts(item), result.parts, strict=True)]
        statements = [
            {"text": text, "scores": [float(pool(scores[one["positions"]])) for one in units]}
            for text, scores in parts or [(response, result.scores)]
        ]
        ids = list(item.row.focus)
        return replace(
            explanation, focus=[], response=response, response_ids=ids, statements=statements
        )

    def _failure(self, query: Query, error: Exception) -> Explanation:
        return Explanation(
            explainer=self._explainer.name,
            tokens=[],
            input_ids=[],
            scores=[],
            target=-1,
            target_name="",
            logits=[],
            eligible=[],
            layer_scores=None,
            kind=self.model.kind,
            unit=self._unit,
            text=query.text if isinstance(query.text, str) else "",
            text_pair=query.text_pair if isinstance(query.text_pair, str) else None,
            error=str(error),
        )


def _explained_model(
    explainer: ExplainerSpec,
    task: Task | None,
    fit_task: Task | None,
    options: Options,
    models: ModelSource,
    contexts: Task | None,
) -> Model:
    """The user's model, or the retrained copy of it that the explainer asks for."""
    if options.model is None and task is None:
        raise UsageError("Name the model to explain with --model, by hub name or folder.")

    def planned() -> Model:
        model = models.for_task(task) if task else models.load(options.model)
        if contexts and not (task and KINDS[task.kind].generates):
            model = _writing_answers(model, contexts, explainer, options)
        explainer.check(model)
        if not (change := explainer.hook("model_change", model)):
            return model
        if fit_task is None:
            raise UsageError(
                f"{change.reason}. Name labelled data to convert it on with --fit-task, or make "
                f"one with `xbench train {change.training}`."
            )
        changed = models.changed(model, change, fit_task, fitting_data(fit_task))
        note(f"{explainer.name} explains a new model, {changed.name}.")
        return changed

    return models.once_trained(planned)


def _writing_answers(
    model: Model, contexts: Task, explainer: ExplainerSpec, options: Options
) -> Model:
    kind = KINDS[contexts.kind]
    if made := kind.target_class.made_from(model, contexts, options.prefix_cache):
        return made
    explainer.check(model)
    raise UsageError(
        f"A context is for {kind.singular}, and {model.name} is {KINDS[model.kind].singular}. Give "
        "it as --text-pair, or choose another --model."
    )


def _method(explainer: ExplainerSpec, model: Model, fit_task: Task | None, seed: int) -> Method:
    if explainer.fits and fit_task is None:
        raise UsageError(
            f"{explainer.name} has to be fitted first. Name its data with --fit-task, as in "
            "--fit-task demo"
        )
    for departure in explainer.preset.departures:
        note(f"{explainer.name}: {departure}")
    if not (explainer.fits and fit_task):
        return explainer.unfitted
    with model.session(), model.engine.scope():
        fits = Fits(model, fitting_data(fit_task), force=explainer.key is None)
        return fits.fit(explainer, fits.key(explainer, explainer.key or "", seed), seed)[0]
