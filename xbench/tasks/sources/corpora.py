"""Readers for corpora whose native layout is not a plain table.

Each returns the default columns, with rationales as character spans.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from xbench.tasks.rationales import marked_words
from xbench.tasks.readers.arrow import read_parquet
from xbench.tasks.readers.delimited import text_lines
from xbench.tasks.readers.json_files import read_json_records
from xbench.tasks.readers.text import DataFile
from xbench.tasks.table import RawTable, shorten, tidy_text
from xbench.tasks.task import Task

_NEUTRAL = 2


@dataclass
class _Phrase:
    """A phrase of the Sentiment Treebank, labelled from 0 (very negative) to 4 (very positive)."""

    label: int
    children: list[_Phrase] = field(default_factory=list)
    word: str | None = None

    @property
    def strength(self) -> int:
        return abs(self.label - _NEUTRAL)

    def below(self) -> Iterator[_Phrase]:
        for child in self.children:
            yield child
            yield from child.below()

    def words(self) -> list[str]:
        return [node.word for node in (self, *self.below()) if node.word is not None]

    def mask(self) -> list[bool]:
        """Carton et al. 2020: a phrase stronger than all its parts is marked as a whole."""
        if all(self.strength > node.strength for node in self.below()):
            return [self.strength > 0] * len(self.words())
        return [marked for child in self.children for marked in child.mask()]


def _parse_tree(line: str) -> _Phrase:
    stack = [_Phrase(_NEUTRAL)]
    # Only the ASCII space separates: a few words contain a no-break space.
    for label, word in re.findall(r"\(([0-4]) |([^() ]+)|\)", line):
        if label:
            stack.append(_Phrase(int(label)))
            stack[-2].children.append(stack[-1])
        elif word:
            stack[-1].word = word.lower()
        else:
            stack.pop()
    if len(stack) != 1 or len(stack[0].children) != 1:
        raise ValueError(f"'{shorten(line)}' is not a tree")
    return stack[0].children[0]


def read_sst_trees(file: DataFile) -> RawTable:
    """One tree a line. Neutral sentences are not part of the binary task."""
    rows = []
    for origin, line in text_lines(file.read_text()[0], file.name):
        tree = _parse_tree(line)
        if tree.label != _NEUTRAL:
            words = tree.words()
            cells = {
                "text": " ".join(words),
                "label": "positive" if tree.label > _NEUTRAL else "negative",
                "rationale": marked_words(words, tree.mask()),
            }
            rows.append((origin, cells))
    return RawTable.of(file.name, rows)


def read_eraser(file: DataFile) -> RawTable:
    """ERASER's annotations, whose evidence indexes the words of a file in `docs` beside them."""
    rows = []
    for origin, record in read_json_records(file.path, file.encoding):
        name = record["annotation_id"]
        text, _ = DataFile(file.path.parent / "docs" / Path(name).name, file.encoding).read_text()
        words = list(re.finditer(r"\S+", text))
        spans = []
        for evidence in (evidence for group in record["evidences"] for evidence in group):
            if evidence["start_token"] == evidence["end_token"]:
                continue  # Movies has a few that are empty
            start = words[evidence["start_token"]].start()
            end = words[evidence["end_token"] - 1].end()
            if text[start:end].split() != evidence["text"].split():
                raise ValueError(f"the evidence in {origin} does not match its document")
            spans.append((start, end))
        label = record["classification"]
        rows.append(
            (origin, {"id": name, "text": text, "label": label, "rationale": spans or None})
        )
    return RawTable.of(file.name, rows)


def read_esnli(file: DataFile) -> RawTable:
    """e-SNLI as Ye & Durrett 2022 lay it out. The rationale is the union of the annotators'."""

    def highlights(record: dict[str, Any], side: str) -> list[tuple[int, int]]:
        return [
            (start, start + len(word))
            for explanation in record["explanations"]
            for word, start in explanation[f"{side}_expl_tokens"]
        ]

    def cells(record: dict[str, Any]) -> dict[str, Any]:
        return {
            "id": record["id"],
            "text": record["premise"],
            "text_pair": record["hypothesis"],
            "label": record["label"],
            "rationale": {
                "text": highlights(record, "premise"),
                "text_pair": highlights(record, "hypothesis"),
            },
        }

    records = read_json_records(file.path, file.encoding)
    return RawTable.of(file.name, ((origin, cells(record)) for origin, record in records))


def read_label_first(file: DataFile) -> RawTable:
    """A label, a space and the text on each line."""
    rows = []
    for origin, line in text_lines(file.read_text()[0], file.name):
        label, _, text = line.partition(" ")
        rows.append((origin, {"text": text, "label": label}))
    return RawTable.of(file.name, rows)


def from_hatexplain(table: RawTable) -> RawTable:
    """The majority's label and the union of the annotators' masks, as the authors evaluate."""
    classes = ("hatespeech", "normal", "offensive")
    rows = []
    for origin, post in table.rows:
        ((label, votes),) = Counter(post["annotators"]["label"]).most_common(1)
        words, masks = post["post_tokens"], post["rationales"]
        # A mask of another length cannot be aligned with the words.
        masks = [mask for mask in masks if len(mask) == len(words)]
        union = map(any, zip(*masks, strict=True))
        cells = {
            "id": post["id"],
            "text": " ".join(words),
            "label": classes[label] if votes > 1 else -1,
            "rationale": marked_words(words, union) if masks else None,
        }
        rows.append((origin, cells))
    return RawTable.of(table.name, rows, table.notes)


def from_hotpotqa(table: RawTable) -> RawTable:
    """Each paragraph is a passage, under its title. The supporting facts are the evidence."""
    rows = []
    for origin, row in table.rows:
        paragraphs = dict(zip(row["context"]["title"], row["context"]["sentences"], strict=True))
        facts = zip(
            row["supporting_facts"]["title"], row["supporting_facts"]["sent_id"], strict=True
        )
        cells = {
            "id": row["id"],
            "question": row["question"],
            "context": [f"{title}: {''.join(own)}" for title, own in paragraphs.items()],
            "answers": [row["answer"]],
            # A slice, since a few facts of the full data point past their paragraph's end.
            "evidence": [
                tidy_text(sentence)
                for title, index in facts
                for sentence in paragraphs[title][index : index + 1]
                if sentence.strip()
            ],
        }
        rows.append((origin, cells))
    return RawTable.of(table.name, rows, table.notes)


def read_geco(file: DataFile) -> RawTable:
    """Words with a mask. An id names the sentence and its form, as in 17-female."""
    table, rows = read_parquet(file), []
    for origin, row in table.rows:
        label = ("female", "male")[row["target"]]
        cells = {
            "id": f"{row['sentence_idx']}-{label}",
            "text": " ".join(row["sentence"]),
            "label": label,
            "rationale": marked_words(row["sentence"], row["ground_truth"]),
        }
        rows.append((origin, cells))
    return RawTable.of(table.name, rows, table.notes)


def with_groups(task: Task, source_format: str) -> Task:
    """The two forms of a GECO sentence differ in a few words, so they are resampled together."""
    if source_format != "geco":
        return task
    grouped = (replace(one, group=one.id.partition("-")[0]) for one in task.examples)
    return replace(task, examples=tuple(grouped))


# For the formats that the hub has too.
CONVERTERS = {"hatexplain": from_hatexplain, "hotpotqa": from_hotpotqa}
READERS: dict[str, Callable[[DataFile], RawTable]] = {
    "sst_trees": read_sst_trees,
    "eraser": read_eraser,
    "esnli": read_esnli,
    "label_first": read_label_first,
    "geco": read_geco,
    "hatexplain": lambda file: from_hatexplain(read_parquet(file)),
    "hotpotqa": lambda file: from_hotpotqa(read_parquet(file)),
}
