"""Files with several labels for a text, or with a tag for each word."""

import json

import datasets
import numpy as np
import pandas as pd
import pytest

from xbench.errors import UsageError
from xbench.tasks import load_task
from xbench.tasks.entities import entities
from xbench.tasks.labels import list_in, split_labels

SAVERS = {
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "pandas.json": lambda frame, path: frame.to_json(path),
    "columns.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "arrays.csv": lambda frame, path: frame.map(as_array).to_csv(path, index=False),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
}
SENTENCES = {
    "tokens": [["Ada", "Lovelace", "left", "London"], ["{", "it's", ",", "Rome"]],
    "ner_tags": [["B-PER", "I-PER", "O", "B-LOC"], ["O", "O", "O", "B-LOC"]],
}
ENTITIES = [("0:0", "Ada Lovelace", "b-per"), ("0:3", "London", "b-loc"), ("1:3", "Rome", "b-loc")]


def as_array(cell):
    return np.array(cell) if isinstance(cell, list) else cell


@pytest.fixture(params=SAVERS)
def saved(request, tmp_path):
    def saved(columns):
        SAVERS[request.param](pd.DataFrame(columns), tmp_path / request.param)
        return load_task(tmp_path / request.param)

    return saved


def marked(task):
    return [(e.id, e.text[e.entity.start : e.entity.end], e.label) for e in task.examples]


@pytest.mark.parametrize("column", ["label", "labels"])
@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([["Joy", "anger"], ["fear"], [], None], ["anger | joy", "fear", "", None]),
        ([[2, 0], [1]], ["0 | 2", "1"]),
        ([[0, 1], []], ["0 | 1", ""]),
        ([[1, 0, 1], [0, 1, 0], [0, 0, 0]], ["0 | 2", "1", ""]),
        ([[1.0, 0.0, 1.0], []], ["0 | 2", ""]),
        ([[True, False, True], [False, True, False]], ["0 | 2", "1"]),
    ],
)
def test_lists_of_labels(saved, column, cells, labels):
    task = saved({"text": list("abcd"[: len(cells)]), column: cells})
    assert (task.kind, [e.label for e in task.examples]) == ("multi-label", labels)


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("[anger, pure joy]", ["anger", "pure joy"]),
        (r'["\ud83d\ude00", "a\/b"]', ["😀", "a/b"]),
        ("[np.str_('a)'), np.int64(1)]", ["a)", 1]),
        ("['a'\n 'b']", ["a", "b"]),
        ("anger", None),
    ],
)
def test_a_list_written_as_text(cell, items):
    assert list_in(cell) == items


@pytest.mark.parametrize("marks", ['["1", "0", "1"]', "[1, null, 1]", '[1, "n/a", 1]'])
def test_marks_may_be_text_or_missing(write, marks):
    task = load_task(write("a.jsonl", f'{{"text": "a", "labels": {marks}}}'))
    assert task.examples[0].label == "0 | 2"


def test_na_among_lists_is_a_missing_label(write):
    task = load_task(write("a.csv", "text,label\na,[joy]\nb,NA\n"))
    assert [e.label for e in task.examples] == ["joy", None]


def test_declared_classes_name_the_positions(write):
    write("a.csv", 'text,label\na,"[1, 0, 1]"\n')
    task = load_task(write("task.yaml", "labels: [anger, fear, joy]\nsources: [{file: a.csv}]"))
    assert task.examples[0].label == "anger | joy"


@pytest.mark.parametrize("label", ["a|b", "a;b", "a, b"])
def test_separated_names_stay_one_label_until_a_model_splits_them(write, label):
    task = load_task(write("a.csv", f'text,label\nx,"{label}"\n'))
    assert (task.kind, task.examples[0].label) == ("classifier", label)
    assert split_labels(label) == ["a", "b"]
    assert split_labels(label, known=[label]) == [label]


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("tags", ["ner_tags", "tags"])
def test_each_entity_is_an_example(saved, tags, rows):
    task = saved({"tokens": SENTENCES["tokens"][:rows], tags: SENTENCES["ner_tags"][:rows]})
    assert (task.kind, marked(task)) == ("token", ENTITIES[: rows + 1])
    assert task.examples[0].text == "Ada Lovelace left London"


def test_a_text_keeps_its_own_spacing(saved):
    task = saved({**SENTENCES, "text": ["Ada Lovelace left London", "{it's, Rome"]})
    assert (marked(task), task.examples[-1].text) == (ENTITIES, "{it's, Rome")


def test_topic_tags_beside_a_text_make_no_entities(saved):
    task = saved({"text": ["a b"], "tokens": [2], "tags": [["film"]]})
    assert (task.kind, task.examples[0].text) == ("classifier", "a b")


def test_a_dataset_names_its_numbered_tags():
    rows = datasets.Dataset.from_dict({"tokens": [["to", "Rome"]], "ner_tags": [[0, 1]]})
    named = rows.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=["O", "B-X"])))
    assert marked(load_task(named)) == [("0:1", "Rome", "b-x")]


@pytest.mark.parametrize(
    "tags", ["b-x i-x o b-x", "i-x i-x o i-x", "b-x e-x o s-x", "b-x l-x o u-x", "b i o b"]
)
def test_tagging_schemes(tags):
    assert entities(tags.split()) == [(0, 1), (3, 3)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"tags": ["B-X"]}, "two lists of one length, and have 2 and 1 items"),
        ({"tokens": "to Rome", "tags": ["O", "B-X"]}, "words in line 1 of a.jsonl are not a list"),
        ({"tags": "O B-X"}, "tags in line 1 of a.jsonl are not a list"),
        ({"tags": [0, 1]}, "are numbers"),
        ({"tags": ["O", -100]}, "are numbers"),
        ({"tags": ["O", "O"]}, "another tag than O"),
        ({"tags": ["O", "B-X"], "text": "to Paris"}, "'Rome' in line 1"),
    ],
)
def test_tags_that_do_not_fit_are_refused(write, row, message):
    with pytest.raises(UsageError, match=message):
        load_task(write("a.jsonl", json.dumps({"tokens": ["to", "Rome"], **row})))
