"""A student: a pretrained model that learns a teacher's predictions, and where it looks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from xbench.errors import UsageError
from xbench.explainers.ivra.faithfulness import cross_entropy
from xbench.explainers.ivra.projections import Heads, read_with_logits
from xbench.explainers.ivra.readers import SmatReader
from xbench.explainers.needs import NEEDS
from xbench.models import Batch, Encoded, Model, load_model
from xbench.models.batch import character_overlap
from xbench.models.targets.span import CONTEXT
from xbench.tasks.example import Span
from xbench.training import Check
from xbench.training.loop import seeded
from xbench.training.starting import starting_classifier

_FLOOR = 1e-7  # Inside logarithms, as in SMaT.


class Student(nn.Module):
    """A fresh head and a SMaT reader on a pretrained body, whose word table stays as it is."""

    def __init__(self, source: str, teacher: Model, seed: int) -> None:
        super().__init__()
        self.model = _untaught(source, max(2, teacher.n_outputs), seed, str(teacher.device))
        if teacher.target.predicts_focus:
            self.model = _with_span_head(self.model, seed)
        tokens = self.model.tokens
        tokens.max_length = min(tokens.max_length, teacher.tokens.max_length)
        self.body = self.model.module.requires_grad_(True)
        self.body.get_input_embeddings().requires_grad_(False)
        self.reader = SmatReader(Heads.of(self.model)).to(teacher.device)
        self.eval()

    def lessons(self, answered: Sequence[Encoded]) -> list[Encoded]:
        """The teacher's inputs in the student's tokens, with the teacher's answers as targets."""
        own = self.model.encode([item.example for item in answered])
        return [_with_answer_of(item, view) for item, view in zip(answered, own, strict=True)]

    def carry(self, maps: Tensor, taught: Sequence[Encoded], lessons: Sequence[Encoded]) -> Tensor:
        """Distributions over the teacher's tokens, as distributions over the student's.

        A token's weight is shared equally among the student's tokens that it overlaps. Where none
        of the weight arrives, the result is 0 throughout, and teaches nothing.
        """
        overlap = np.zeros((*maps.shape, max(map(len, lessons))), dtype=bool)
        for own, item, lesson in zip(overlap, taught, lessons, strict=True):
            own[: len(item), : len(lesson)] = character_overlap(item, lesson)
        shares = torch.from_numpy(overlap).to(maps)
        carried = torch.einsum("bt,bts->bs", maps / shares.sum(2).clamp(min=1), shares)
        return carried / carried.sum(1, keepdim=True).clamp(min=_FLOOR)

    def forward(self, batch: Batch, maps: Tensor | None = None, beta: float = 0.0) -> Tensor:
        """Eq 7, with the sign of its cross-entropy corrected: the mean over the batch."""
        if maps is None:
            return cross_entropy(
                self.model.log_probs(self.model.logits(batch)), batch.target
            ).mean()
        reading, logits = read_with_logits(self.model, batch)
        own = self.reader.distribution(self.reader(reading), batch.eligible)
        divergence = (maps * (maps.clamp(min=_FLOOR).log() - own.clamp(min=_FLOOR).log())).sum(1)
        loss = cross_entropy(self.model.log_probs(logits), batch.target)
        return (loss + beta * divergence).mean()

    def agrees(self, lessons: Sequence[Encoded]) -> np.ndarray:
        """Whether it gives the teacher's class, or exactly its span, for each input."""
        self.model.engine.forget()  # The weights have changed.
        pairs = zip(with_answers(self.model, lessons), lessons, strict=True)
        return np.array([(a.target, a.row.focus) == (b.target, b.row.focus) for a, b in pairs])

    def check(self, lessons: Sequence[Encoded]) -> Check:
        """The best agreement is selected; the lower loss breaks a tie."""
        agreement = float(self.agrees(lessons).mean())
        log_probs = self.model.engine.log_probs([lesson.row for lesson in lessons])
        loss = -float(log_probs[range(len(lessons)), [one.target for one in lessons]].mean())
        if not np.isfinite(loss):
            return Check(0.0, "the student's loss is not finite", fatal=True)
        tie_break = 1 / (1 + loss) / len(lessons)  # Less than one example's worth.
        figures = {"simulatability": agreement, "cross_entropy": loss}
        return Check(agreement + tie_break, figures=figures)


def student_key(source: str) -> str:
    """Names the pretrained weights and the tokenizer, wherever they are kept."""
    return _untaught(source, 2, 0, "cpu").key


def _untaught(source: str, classes: int, seed: int, device: str) -> Model:
    names = [*map(str, range(classes))]
    model, _ = starting_classifier(source, names, seed, keep_head=False, device=device)
    if reason := NEEDS["projections"](model):
        raise UsageError(f"{source} cannot be the student: {reason}. Name another `student`.")
    return model


def with_answers(model: Model, inputs: Sequence[Encoded]) -> list[Encoded]:
    """The inputs with the predicted class or span. A single logit has two classes here."""
    if model.target.predicts_focus:
        return model.engine.with_predictions(inputs)
    answers = model.engine.log_probs([item.row for item in inputs]).argmax(1).tolist()
    return [replace(item, target=answer) for item, answer in zip(inputs, answers, strict=True)]


def _with_answer_of(item: Encoded, view: Encoded) -> Encoded:
    if not item.row.focus:
        return replace(view, target=item.target)
    first, last = item.row.focus
    start, end = item.offsets[first, 0], item.offsets[last, 1]
    (inside,) = np.nonzero(view.overlapping([Span(CONTEXT, start, end)]))
    if len(inside) == 0 or (view.truncated and view.offsets[inside[-1], 1] < end):
        return view.focused((0, 0))  # As is usual for an answer that was cut off. It never agrees.
    return view.focused(inside[[0, -1]].tolist())


def _with_span_head(classifier: Model, seed: int) -> Model:
    with seeded(seed):
        module = transformers.AutoModelForQuestionAnswering.from_config(classifier.module.config)
    # Not strictly, since only the classifier has a pooler.
    module.base_model.load_state_dict(classifier.module.base_model.state_dict(), strict=False)
    return load_model(module.to(classifier.device), classifier.tokenizer)
