"""SeqPG on a bench: choosing and storing the pairs, and explaining both classes of each."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from statistics import median_high

from xbench.console import note, progress
from xbench.errors import UsageError
from xbench.identity.hashing import content_key
from xbench.metrics import seqpg
from xbench.metrics.case import Case, Score, attempt
from xbench.metrics.catalogue import SCORING_VERSION
from xbench.metrics.seqpg import Place
from xbench.models import Encoded, Model
from xbench.models.classes import Classes
from xbench.models.tokenising import Tokens
from xbench.runner.bench import Bench
from xbench.runner.entry import Entry, Failure, arrays
from xbench.runner.scoring import missing_metrics, score_row
from xbench.store.series import Record, Store
from xbench.tasks import Example

PREFIX = "seqpg:"
PAIRS_PER_SHARD = 16


def why_not(bench: Bench) -> str | None:
    """Why SeqPG does not apply to this task and model, if it does not."""
    if bench.classes.single_logit:
        return "a single logit has only one class to explain"
    if any(example.text_pair is not None for example in bench.sample):
        return "the task's inputs are already pairs of texts"
    return None


class Pairs:
    """The same pairs for every explainer, and for every model that has the same `judge`."""

    def __init__(self, bench: Bench, judge: Model, store: Store | None) -> None:
        self._bench, self._judge, self._store = bench, judge, store
        self._rules = bench.protocol.seqpg
        self._examples = {example.id: example for example in bench.sample}
        self._classes = bench.classes if judge is bench.model else self._judges_classes()
        self._length = self._segment_length()
        self.key = content_key(
            [bench.task.key, bench.sample_key, judge.key, self._classes.names],
            [self._length, self._rules.model_dump(), SCORING_VERSION],
        )

    def _judges_classes(self) -> Classes:
        """The reference model's own class names, unless it has none."""
        config, aliases = self._judge.module.config, self._bench.task.label_aliases
        own = Classes.of(config, None, aliases)
        same = set(own.names) == set(self._bench.classes.names)
        return own if same else Classes.of(config, self._bench.options.labels, aliases)

    def _segment_length(self) -> int:
        length = self._rules.length if self._rules.length != "task" else None
        length = length or self._bench.task.segment_length
        if length is None:
            examples = self._bench.task.examples
            length = median_high(len(self._judge.encode([example])[0]) for example in examples)
        longest = min(self._judge.tokens.max_length, self._bench.model.tokens.max_length) // 2
        if min(length, longest) <= self._judge.tokenizer.num_special_tokens_to_add():
            raise UsageError(
                f"SeqPG segments of {min(length, longest)} tokens would hold only special ones. "
                "Raise --max-length, or the protocol's seqpg.length."
            )
        if length > longest:
            note(f"SeqPG segments are cut from {length} to {longest} tokens, so that two fit.")
        return min(length, longest)

    @cached_property
    def places(self) -> list[Place]:
        if reason := why_not(self._bench):
            return [Place(one, reason=reason) for one in self._examples]
        names = {**self._bench.names, "model": self._judge.name}
        series = self._store.series("pairs", self.key, names) if self._store else None
        if series and (stored := series.get(self._examples)):
            return [Place(*(row[field.name] for field in fields(Place))) for row in stored]
        labelled = [(example, self._classes.gold(example)) for example in self._bench.sample]
        places = seqpg.choose_pairs(self._judge, labelled, self._length, self._rules)
        if series:
            series.add([asdict(place) for place in places])
        return places

    @property
    def numbers(self) -> list[int | None]:
        """Of the pairs. None stands for the examples outside them."""
        return sorted({place.pair for place in self.places}, key=lambda pair: (pair is None, pair))

    def input_for(self, place: Place) -> Encoded:
        """The pair that holds this example, with the example's class as target."""
        tokens = self._bench.model.tokens
        if self._rules.retokenise:
            tokens = Tokens(tokens.tokenizer, 2 * self._length - 1)
        # The id names the whole pair, so that another tool's scores cannot land on a different one.
        name = f"{PREFIX}{place.example_id}:{content_key(place.first, place.second)[:8]}"
        (item,) = tokens.encode([Example(name, place.first or "", place.second)])
        return replace(item, target=self._bench.gold[place.example_id] or 0)


def score_pairs(
    bench: Bench, entries: Sequence[Entry], pairs: Pairs, numbers: Collection[int | None]
) -> None:
    """An example outside every pair is stored as undefined, with its reason."""
    places = [place for place in pairs.places if place.pair in numbers]
    ids = {place.example_id for place in places}
    examples = {example.id: example for example in bench.sample if example.id in ids}
    # A pair's two members stay next to each other, and so in one shard.
    places.sort(key=lambda place: (place.pair is None, place.pair))
    paired = sum(place.reason is None for place in places)
    with progress("SeqPG", paired * len(entries), "example") as bar:
        for entry in entries:
            key = content_key(entry.key, pairs.key, bench.classes.names)
            series = entry.series("pair_attributions", key)
            lacking = missing_metrics(entry.scores, [*examples.values()], ["seqpg"], pairs.key)
            pending = [place for place in places if place.example_id in lacking]
            bar.update(paired - sum(place.reason is None for place in pending))
            for start in range(0, len(pending), 2 * PAIRS_PER_SHARD):
                shard = pending[start : start + 2 * PAIRS_PER_SHARD]
                inputs = {place: pairs.input_for(place) for place in shard if not place.reason}
                explained = entry.attribute(list(inputs.values()), series, bar.update)
                scores = {place: Score(None, place.reason) for place in shard}
                scores |= _shares(inputs, explained, bench)
                entry.scores.add(
                    [
                        score_row(examples[place.example_id], "seqpg", score, entry)
                        # A pair's attributions are its own, and outlast --force on the example's.
                        | {"sample": pairs.key, "explained_in": None}
                        for place, score in scores.items()
                    ]
                )
                bench.model.engine.forget()


def _shares(
    inputs: Mapping[Place, Encoded], explained: Mapping[str, Record | Failure], bench: Bench
) -> dict[Place, Score]:
    """A pair's score is the mean of its two shares, so neither counts without the other."""
    own = {p: _share(p, item, explained[item.example.id], bench) for p, item in inputs.items()}
    spoilt = {place.pair: score for place, score in own.items() if score.value is None}
    return {
        place: replace(spoilt.get(place.pair, score), group=f"pair {place.pair}")
        for place, score in own.items()
    }


def _share(place: Place, item: Encoded, row: Record | Failure, bench: Bench) -> Score:
    if isinstance(row, Failure):
        return Score(None, row.reason)
    case = Case(item, arrays(row)[0], item.target)
    return attempt(seqpg.share, case, place.segment, bench.protocol.seqpg)
