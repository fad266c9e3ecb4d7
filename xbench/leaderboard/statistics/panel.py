"""One metric's scores as arrays, aligned by explainer and example."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from xbench.errors import UsageError
from xbench.leaderboard.names import CEILING
from xbench.leaderboard.statistics.bootstrap import REDUCERS, Estimate, Reducer, estimate
from xbench.leaderboard.statistics.groups import MACRO, by_subset

# All that a panel reads. Grouping only these is several times faster than grouping whole rows.
COLUMNS = [
    *("explainer", "explainer_role", "seed", "metric", "example_id", "value"),
    *("group", "same_text", "higher_is_better", "reducer", "parts"),
]


@dataclass(frozen=True, eq=False)
class Panel:
    """Examples are in the order of their ids, so the order of the stored rows changes nothing."""

    explainers: list[str]
    examples: np.ndarray  # [example]
    clusters: np.ndarray  # [example]
    stored: np.ndarray  # [explainer, example]: whether there is a row, even an undefined one
    counts: np.ndarray  # [explainer, seed, example]: 1 for a defined value
    totals: np.ndarray  # [explainer, seed, example, part]: 0 for an undefined value
    reducer: Reducer
    higher_is_better: bool | None
    ceilings: frozenset[str] = frozenset()  # The explainers that are shown, but not ranked.
    # [explainer, seed, example]: the stored values, where a reducer pools other parts than those.
    values: np.ndarray | None = None

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Panel:
        """From the current rows of one metric on one board."""
        explainer, explainers = pd.factorize(rows["explainer"], sort=True)
        example, examples = pd.factorize(rows["example_id"], sort=True)
        seed, seeds = pd.factorize(rows["seed"], sort=True, use_na_sentinel=False)
        defined = rows["value"].notna().to_numpy()
        reducer, parts = _parts(rows, defined)

        stored = np.zeros((len(explainers), len(examples)), dtype=bool)
        stored[explainer, example] = True
        counts = np.zeros((len(explainers), len(seeds), len(examples)))
        totals = np.zeros((*counts.shape, parts.shape[1]))
        place = explainer[defined], seed[defined], example[defined]
        counts[place], totals[place] = 1, parts

        values = np.zeros(counts.shape)
        values[place] = rows["value"].to_numpy()[defined]

        clusters = _clusters(rows["group"], example)
        if rows["same_text"].notna().any():
            clusters = joined(clusters, _clusters(rows["same_text"], example))

        direction = rows["higher_is_better"].iloc[0]
        higher = None if pd.isna(direction) else bool(direction)
        is_ceiling = rows.reindex(columns=["explainer_role"])["explainer_role"] == CEILING
        ceilings = frozenset(rows["explainer"][is_ceiling].unique())
        names, ids = list(explainers), examples.to_numpy()
        return cls(names, ids, clusters, stored, counts, totals, reducer, higher, ceilings, values)

    @property
    def competitors(self) -> list[str]:
        return [name for name in self.explainers if name not in self.ceilings] or self.explainers

    @property
    def shared(self) -> np.ndarray:
        """The examples that every competitor was run on. The ceiling may well have fewer."""
        return np.all([self.covered(name) for name in self.competitors], axis=0)

    @property
    def entrants(self) -> list[str]:
        """The competitors that have a value for any of the shared examples."""
        shared = self.shared
        return [name for name in self.competitors if self.seeds(name)[shared].any()]

    @property
    def compared(self) -> np.ndarray:
        """The shared examples that have a value for every entrant."""
        return self.shared & self.defined_for_all(self.entrants or self.competitors)

    def covered(self, explainer: str) -> np.ndarray:
        """Which examples the explainer was run on."""
        return self.stored[self.explainers.index(explainer)]

    def seeds(self, explainer: str) -> np.ndarray:
        """How many of the explainer's seeds have a value for each example."""
        return self.counts[self.explainers.index(explainer)].sum(0)

    def defined_for_all(self, explainers: Sequence[str]) -> np.ndarray:
        return np.all([self.seeds(name) > 0 for name in explainers], axis=0)

    def pooled(self, within: np.ndarray) -> dict[str, Estimate]:
        """Each explainer's score over all its values for these examples, if it has any."""
        totals, counts = self.totals.sum(1), self.counts.sum(1)
        masks = within & (counts > 0)
        found: dict[str, Estimate] = {}
        for mask in {mask.tobytes(): mask for mask in masks if mask.any()}.values():
            alike = np.flatnonzero((masks == mask).all(1))
            part = np.ix_(alike, mask)
            estimates = estimate(totals[part], counts[part], self.clusters[mask], self.reducer)
            found |= {self.explainers[i]: one for i, one in zip(alike, estimates, strict=True)}
        return found

    def paired(self, explainers: Sequence[str], examples: np.ndarray) -> list[Estimate]:
        """Scores in which each example counts once, however many seeds it has."""
        part = np.ix_(np.array([self.explainers.index(name) for name in explainers]), examples)
        means = self.totals.sum(1)[part] / self.counts.sum(1)[part][..., None]
        return estimate(means, np.ones(means.shape[:2]), self.clusters[examples], self.reducer)

    def per_example(self, explainers: Sequence[str], examples: np.ndarray) -> np.ndarray:
        """Each example's value, as the mean over seeds: [explainer, example]."""
        part = np.ix_(np.array([self.explainers.index(name) for name in explainers]), examples)
        values = self.totals[..., 0] if self.values is None else self.values
        return values.sum(1)[part] / self.counts.sum(1)[part]

    def by_seed(self, explainer: str, examples: np.ndarray) -> tuple[np.ndarray, int]:
        """Each seed's score on those of the examples that all the seeds have, and their number."""
        index = self.explainers.index(explainer)
        seeds = self.counts[index][:, examples].any(1)
        shared = examples & self.counts[index][seeds].all(0)
        if not shared.any():
            return np.empty(0), 0
        return self.reducer(self.totals[index][seeds][:, shared].mean(1)), int(shared.sum())


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Clusters in which two examples are together if either clustering links them at all."""
    clusters, before = first, None
    while before is None or not np.array_equal(clusters, before):
        before = clusters
        for links in (second, first):
            highest = np.zeros(links.max() + 1, dtype=int)
            np.maximum.at(highest, links, clusters)
            clusters = highest[links]
    return clusters


def _clusters(names: pd.Series, example: np.ndarray) -> np.ndarray:
    """A number for each example, which those share whose rows have the same name."""
    group, _ = pd.factorize(names, sort=True)  # -1 for an example on its own
    clusters = np.arange(example.max(initial=-1) + 1)
    np.maximum.at(clusters, example[group >= 0], len(clusters) + group[group >= 0])
    return clusters


def _parts(rows: pd.DataFrame, defined: np.ndarray) -> tuple[Reducer, np.ndarray]:
    """The reducer, and what it pools from each defined row: [row, part]."""
    names = rows["reducer"][defined]
    name = names.iloc[0] if len(names) else "mean"
    is_macro, name = name.startswith(MACRO), name.removeprefix(MACRO)
    if name not in REDUCERS:
        raise UsageError(f"These scores use the unknown reducer '{name}'. Upgrade xbench.")
    if name == "mean":
        parts = rows["value"].to_numpy()[defined, None]
    else:
        parts = np.stack(rows["parts"].to_numpy()[defined])
    if is_macro:
        return by_subset(rows["example_id"][defined], parts, REDUCERS[name])
    return REDUCERS[name], parts
