"""One task's sample on one model under one protocol: what all explainers in a table share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xbench.console import note
from xbench.errors import UsageError
from xbench.identity.hashing import content_key
from xbench.metrics.case import Case
from xbench.metrics.catalogue import SCORING_VERSION
from xbench.metrics.protocol import Protocol
from xbench.metrics.task_settings import for_task
from xbench.models import Encoded, Model, load_model
from xbench.runner import matching
from xbench.runner.options import Options
from xbench.runner.outcomes import classes_of
from xbench.store.series import Record, Series, Store
from xbench.tasks import Example, Task
from xbench.training.record import record_of

# A chunk becomes one shard, which is the most that a kill can lose.
CHUNK_EXAMPLES, CHUNK_TOKENS = 64, 2048
# Contrasts are often five tokens long, and 64 of those would not fill a batch.
CHUNK_CONTRASTS = 512


def load(source: Any, options: Options) -> Model:
    model = load_model(
        source,
        options.tokenizer,
        device=options.device,
        dtype=options.dtype,
        max_length=options.max_length,
    )
    # A model in the cache has a name that says more than its folder's.
    model.name = record_of(model.module).get("name") or model.name
    return model


@dataclass(frozen=True, eq=False)
class Subject:
    """An example as the model meets it. `item.target` is the class to explain."""

    item: Encoded
    predicted: int
    gold: int | None
    rationale: np.ndarray | None

    @property
    def id(self) -> str:
        return self.item.example.id

    def case(self, scores: np.ndarray | None = None, layers: np.ndarray | None = None) -> Case:
        scores = np.zeros(len(self.item)) if scores is None else scores
        return Case(self.item, scores, self.predicted, self.gold, self.rationale, layers)


class Bench:
    def __init__(
        self,
        task: Task,
        sample: Sequence[Example],
        model: Model,
        protocol: Protocol,
        options: Options,
    ) -> None:
        task, model = matching.task_for(task, model), matching.model_for(task, model, options)
        self.task, self.model, self.options = task, model, options
        self.classes = classes_of(model, options.labels, task.label_aliases)
        protocol = protocol.for_kind(model.kind)
        if protocol.target == "gold" and model.kind == "span":
            raise UsageError(
                f"The protocol '{protocol.name}' explains the gold class, and a question answerer "
                "is explained on the span that it predicts. Choose another --protocol."
            )
        # Of the whole split, so that a wrong label is found whatever the sample.
        self.gold = {example.id: self.classes.gold(example) for example in task.examples}
        if protocol.target == "gold" and any(example.label is None for example in sample):
            raise UsageError(
                f"The protocol '{protocol.name}' explains the gold class, and some examples of "
                f"'{task.name}' have no label. Add labels, or choose another --protocol."
            )
        self.protocol = for_task(protocol, model, task.name, task.examples)
        # Two versions of the scoring never share a table. Stored keys leave the first one implied.
        version = [SCORING_VERSION] if SCORING_VERSION > 1 else []
        self.protocol_key = content_key(self.protocol.rules(), *version)
        self.lengths = self._measure(sample)
        self.sample = [example for example in sample if example.id in self.lengths]
        # Set by `pose`.
        self.given_targets: Mapping[str, int] = {}
        self.given_rationales: Mapping[str, np.ndarray] = {}

    @property
    def names(self) -> dict[str, str]:
        return {"task": self.task.name, "split": self.task.split, "model": self.model.name}

    @property
    def examples_key(self) -> str:
        return content_key(self.task.key, self.model.key, self.classes.names)

    def pose(self, targets: Mapping[str, int], rationales: Mapping[str, np.ndarray]) -> None:
        """Take classes to explain, and rationales, from another tool's file.

        Any that are not the protocol's and the task's make this another question, so it gets a
        table of its own, shared only with files that pose the same one.
        """
        with self.model.session():
            usual = {
                s.id: s.item.target for chunk in self.chunks() for s in self.subjects(chunk, None)
            }
        self.given_targets = {
            one: target for one, target in targets.items() if target != usual[one]
        }
        self.given_rationales = rationales
        own = {
            "targets": self.given_targets,
            "rationales": {k: v.tolist() for k, v in rationales.items()},
        }
        if kinds := " and ".join(kind for kind, given in own.items() if given):
            key = content_key(self.task.key, own)
            self.task = replace(
                self.task, key=key, split=f"{self.task.split}, own {kinds} {key[:6]}"
            )
        if self.given_targets:
            note(
                f"{len(self.given_targets):,} of {len(usual):,} lines explain another class than "
                f"the {self.protocol.target} one, so these scores get a table of their own."
            )

    @cached_property
    def sample_key(self) -> str:
        return content_key(list(self.lengths))

    def chunks(self, examples: Sequence[Example] | None = None) -> Iterator[list[Example]]:
        """The same on every run, so that a resumed run builds the batches that a whole one does."""
        chunk: list[Example] = []
        tokens, most = 0, CHUNK_CONTRASTS if self.model.kind == "next-token" else CHUNK_EXAMPLES
        for example in self.sample if examples is None else examples:
            chunk.append(example)
            tokens += self.lengths[example.id]
            if len(chunk) == most or tokens >= CHUNK_TOKENS:
                yield chunk
                chunk, tokens = [], 0
        if chunk:
            yield chunk

    def subjects(self, examples: Sequence[Example], store: Store | None) -> list[Subject]:
        """Tokenise and classify some examples. A stored prediction is not made again."""
        inputs = self.model.encode(examples)
        series = store.series("examples", self.examples_key, self.names) if store else None
        inputs, predicted = self._predictions(inputs, series)
        subjects = []
        for item in inputs:
            one = item.example.id
            target = self.gold[one] if self.protocol.target == "gold" else predicted[one]
            target = 0 if self.classes.single_logit else self.given_targets.get(one, target)
            rationale = self.given_rationales.get(one, _rationale(item))
            subjects.append(
                Subject(
                    replace(item, target=target or 0), predicted[one], self.gold[one], rationale
                )
            )
        return subjects

    def _predictions(
        self, inputs: list[Encoded], series: Series | None
    ) -> tuple[list[Encoded], dict[str, int]]:
        """The inputs, focused where the model decides that, and what it predicts for each."""
        stored = series.get(item.example.id for item in inputs) if series else []
        rows = {row["example_id"]: row for row in stored}
        engine = self.model.engine
        new = engine.with_predictions([item for item in inputs if item.example.id not in rows])
        for item, logits in zip(new, engine.logits([i.row for i in new]), strict=True):
            # Minus infinity is the logit of a foil that is not there.
            own = logits[::2] if self.model.kind == "next-token" else logits
            if not np.isfinite(own).all():
                raise UsageError(
                    f"The model's output on example {item.example.id} is not finite. "
                    "Check its weights, or try --dtype float32."
                )
            rows[item.example.id] = self._example_row(item, self.classes.prediction(item, logits))
        if series:
            series.add([rows[item.example.id] for item in new])
        predicted = {
            item.example.id: self.classes.outcome(item.example, rows[item.example.id]["prediction"])
            for item in inputs
        }
        return [item.focused(rows[item.example.id]["focus"] or ()) for item in inputs], predicted

    def _example_row(self, item: Encoded, prediction: str) -> Record:
        return {
            "example_id": item.example.id,
            "text": item.example.text,
            "text_pair": item.example.text_pair,
            "tokens": self.model.tokens.strings(item),
            "segments": item.segments,
            "starts": item.offsets[:, 0].tolist(),
            "ends": item.offsets[:, 1].tolist(),
            "rationale": self.given_rationales.get(item.example.id, _rationale(item)),
            "label": self.classes.label(item.example),
            "prediction": prediction,
            "truncated": item.truncated,
            "focus": item.row.focus or None,
        }

    def _measure(self, sample: Sequence[Example]) -> dict[str, int]:
        """The length of each example that has a token to explain. Says what is cut or skipped."""
        lengths, truncated, lost = {}, 0, 0
        for example in sample:
            (item,) = self.model.encode([example])
            if item.eligible.any():
                lengths[example.id] = len(item)
                truncated += item.truncated
                lost += item.truncated and _loses_rationale(item)
        if not lengths:
            raise UsageError(f"No text of '{self.task.name}' has a token. Check the text column.")
        if skipped := len(sample) - len(lengths):
            note(f"Skipped {skipped:,} of {len(sample):,} examples whose text has no token.")
        if truncated:
            note(
                f"Truncated {truncated:,} of {len(lengths):,} examples to "
                f"{self.model.tokens.max_length} tokens"
                + (f"; {lost:,} lost some or all of their rationale." if lost else ".")
            )
        return lengths


def _rationale(item: Encoded) -> np.ndarray | None:
    spans = item.example.rationale
    return None if spans is None else item.overlapping(spans)


def _loses_rationale(item: Encoded) -> bool:
    kept = [item.offsets[item.segments == part] for part in (0, 1)]
    return any(
        start < kept[segment].min(initial=end) or end > kept[segment].max(initial=0)
        for segment, start, end in item.example.rationale or ()
    )
