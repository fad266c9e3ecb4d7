"""Forward passes without gradients: each distinct row once, batched by length."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
import torch

from xbench.console import note
from xbench.errors import UsageError, first_line
from xbench.models.batch import Encoded, Row, by_length
from xbench.models.kernels import packed_weights
from xbench.models.memory import is_out_of_memory
from xbench.models.network import Network
from xbench.models.targets.base import Output, Target


class Engine:
    """Remembers what it has computed for each row, until the current `scope` ends."""

    def __init__(self, network: Network, target: Target) -> None:
        self._network, self._target = network, target
        self._known: dict[tuple[str, bytes], np.ndarray] = {}
        self._rejected: set[bytes] = set()

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        """[row, class], in float64, since confident models differ from 1 by about 1e-4."""
        logits = self._target.read_logits(rows, self.read)
        return logits.reshape(len(rows), self._target.n_outputs)

    def log_probs(self, rows: Sequence[Row]) -> np.ndarray:
        """[row, class]."""
        return self._target.log_probs(torch.from_numpy(self.logits(rows))).numpy()

    def watched(self, rows: Sequence[Row]) -> np.ndarray:
        """The values that metrics watch, [row, class]. For most kinds they are probabilities."""
        return self._target.watched(self.logits(rows))

    def target_logits(self, rows: Sequence[Row], target: int) -> np.ndarray:
        """The model's `target_logit`, [row]."""
        return self._target.target_logits(rows, target, self.read)

    def target_probabilities(self, rows: Sequence[Row], target: int) -> np.ndarray:
        """The same on the scale that metrics watch, [row]."""
        return self._target.read_target_values(rows, target, self.read)

    def with_predictions(self, inputs: Sequence[Encoded]) -> list[Encoded]:
        """The inputs, each with the model's own answer as what is to be explained."""
        predicted = self._target.predict(inputs, self.read)
        for item, logits in predicted:
            if logits is not None:
                self._known.setdefault(("logits", item.row.key), logits)
        return [item for item, _ in predicted]

    def rejects(self, row: Row) -> bool:
        """Whether the model has raised an error on this row alone. Its logits are then NaN."""
        return row.key in self._rejected

    def read(self, rows: Sequence[Row], output: Output, pruned: bool = True) -> list[np.ndarray]:
        """What a method of the target gives for each row. It is remembered by the method's name.

        Pass `pruned=False` if the method reads hidden states, and not only the head's outputs.
        """
        keys = [(output.__name__, row.key) for row in rows]
        pending = dict(zip(keys, rows, strict=True))
        while pending := {key: row for key, row in pending.items() if key not in self._known}:
            with self._network.logits_only() if pruned else nullcontext():
                for done, values in self._passes(list(pending.values()), output):
                    self._network.forward_rows += len(done)
                    for row, value in zip(done, values, strict=True):
                        self._known[output.__name__, row.key] = value
        return [self._known[key] for key in keys]

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Start with nothing remembered and forget it all afterwards, which bounds the memory."""
        self.forget()
        try:
            yield
        finally:
            self.forget()

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """Hide what is known for a while, so that no explainer's cost depends on another's."""
        known, self._known = self._known, {}
        try:
            yield
        finally:
            known.update(self._known)
            self._known = known

    def forget(self) -> None:
        """For training, after which nothing that was remembered is true."""
        self._known.clear()

    @torch.no_grad()
    def _passes(
        self, rows: Sequence[Row], output: Output
    ) -> Iterator[tuple[Sequence[Row], np.ndarray]]:
        """Some or all of the rows, with their values. If memory runs out, the budget is halved."""
        network, shared = self._network, False
        for group, values in self._target.shared_passes(rows, output):
            shared = True
            yield group, values.cpu().numpy()
        budget = network.token_budget if network.takes_padding else 0
        for indices in () if shared else by_length([*map(self._target.width, rows)], budget):
            group = [rows[index] for index in indices]
            try:
                yield group, self._pass(group, output)
            except RuntimeError as error:
                if len(group) == 1 or not is_out_of_memory(error):
                    raise
                network.token_budget = len(group) * len(group[0]) // 2
                return

    def _pass(self, rows: Sequence[Row], output: Output) -> np.ndarray:
        """If the model raises an error on a batch, only the rows that cause it are lost."""
        try:
            with packed_weights():
                return output(self._network.batch_rows(rows)).cpu().numpy()
        except (RuntimeError, ValueError, IndexError) as error:
            if (
                isinstance(error, UsageError)
                or is_out_of_memory(error)
                or output.__name__ != "logits"
            ):
                raise
            cause = first_line(error)
        if half := len(rows) // 2:
            return np.concatenate([self._pass(part, output) for part in (rows[:half], rows[half:])])
        if not self._rejected:
            note(f"{self._network.name} rejects an input, whose scores are undefined: {cause}")
        self._rejected.add(rows[0].key)
        return np.full((1, self._target.n_outputs), np.nan, dtype=np.float32)
