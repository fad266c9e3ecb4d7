"""Files that could be read wrongly without any error, and unusual encodings and paths."""

import os

import pandas as pd
import pytest

from xbench.errors import UsageError
from xbench.tasks import Columns, load_task, read_json_records, tidy_id, tidy_text

RUSSIAN = "text\nОчень хорошо\n".encode("cp1251")


def pairs(path, **options):
    return [(e.text, e.label) for e in load_task(path, **options).examples]


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize(
    "rows",
    [
        'text|label|note\n"Starts well|1|x\nSags|0|x\nEnds badly"|0|x\nNice songs|1\n',
        'id|text\n1|"Starts well\n2|Ends badly"\n3\n',
        'label|text\ngood|Nice songs\nbad|"Starts well\ngood|Ends badly"\nbad\n',
    ],
)
def test_rows_joined_by_stray_quotes_are_refused(write, rows, delimiter):
    with pytest.raises(UsageError, match=r"quotation mark in line [23] of a.csv joins"):
        load_task(write("a.csv", rows.replace("|", delimiter)))


def test_a_text_whose_lines_only_resemble_rows_is_kept_with_a_note(write):
    task = load_task(write("a.csv", 'text,label\n"Hi, there\nbye",1\n'))
    assert task.examples[0].text == "Hi, there\nbye"
    assert "look like rows" in task.notes[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text;label\ngood,pos\nbad,neg\n"),
        ("a.csv", 'text,label\n"good,1"\n"bad,0"\n'),
        ("a.csv", "text\ngood,1\nbad,0\n"),
        ("a.txt", "review,stars\ngood,1\nbad,0\n"),
        ("a.txt", "pos\tgood film\nneg\tbad film\n"),
    ],
)
def test_labels_are_not_read_as_part_of_the_texts_unless_asked(write, name, content):
    with pytest.raises(UsageError, match="each was read as one text"):
        load_task(write(name, content))
    assert load_task(write(name, content), columns=Columns(label="")).examples


def test_texts_that_end_in_a_large_number_hold_no_labels(write):
    texts = ["It cost 1,000", "Not worth 2,000"]
    assert pairs(write("a.txt", "\n".join(texts))) == [(text, None) for text in texts]


def test_a_last_text_named_total_is_kept_if_its_label_is_a_usual_one(write):
    rows = "text,label\na,1\nb,0\nc,1\n"
    assert pairs(write("a.csv", rows + "total,1"))[-1] == ("total", "1")
    task = load_task(write("a.csv", rows + "total,2"))
    assert (len(task.examples), task.notes) == (3, ("Skipped the total in line 5 of a.csv.",))


def test_a_missing_label_is_empty_unless_it_is_a_declared_class(write):
    path = write("a.csv", "text,label\na,NA\nb,NaN\nc,#N/A\nd,none\n")
    assert pairs(path) == [("a", None), ("b", None), ("c", None), ("d", "none")]
    task = write("task.yaml", "labels: [NA, none]\nsources: [{file: a.csv}]")
    assert pairs(task) == [("a", "na"), ("b", None), ("c", None), ("d", "none")]


def test_a_named_encoding_reaches_the_users_files_only(write):
    path = write("a.csv", RUSSIAN)
    with pytest.raises(UsageError, match="--encoding"):
        load_task(path)
    for source in (path, write("task.yaml", "sources: [{file: a.csv}]")):
        assert pairs(source, encoding="cp1251") == [("Очень хорошо", None)]
    assert load_task("demo", encoding="utf-16") == load_task("demo")
    records = read_json_records(write("a.jsonl", '{"a": "好"}'.encode("gbk")), encoding="gbk")
    assert records == [("line 1 of a.jsonl", {"a": "好"})]


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused(write, encoding):
    for read in (load_task, read_json_records):
        with pytest.raises(UsageError, match=f"Unknown encoding '{encoding}'"):
            read(write("a.jsonl", "{}"), encoding=encoding)


@pytest.mark.parametrize("encoding", ["Windows-1252", "UTF-16-LE"])
def test_a_guessed_encoding_is_named(write, encoding):
    task = load_task(write("a.csv", "text\n5€\n".encode(encoding)))
    assert task.examples[0].text == "5€"
    assert encoding in task.notes[0] and "--encoding" in task.notes[0]


def test_a_stray_zero_byte_does_not_make_a_file_utf16(write):
    with pytest.raises(UsageError, match="see line 2"):
        load_task(write("a.txt", "a fine film\na dull one\0\n"))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx", "yaml"])
def test_a_file_name_that_is_not_utf8_is_spelt_out(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"text": ["a"]})
    frame.to_csv("a.csv")
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet")
    frame.to_excel("a.xlsx")
    (tmp_path / "a.yaml").write_text("sources: [{file: a.csv}]")
    name = os.fsdecode(b"caf\xe9." + suffix.encode())
    try:
        os.rename(f"a.{suffix}", name)
    except OSError:
        pytest.skip("this file system takes only Unicode names")
    task = load_task(name)
    assert task.name == f"caf\\xe9.{suffix}"
    assert task.examples[0].origin.endswith("a.csv" if suffix == "yaml" else task.name)


def test_paths_may_start_at_home_and_a_task_lists_its_files(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    train, test = (write(f"{name}.jsonl", '{"text": "a"}').resolve() for name in ("train", "test"))
    definition = write(
        "tasks/task.yaml",
        "splits: {train: , test: }\ndefault_split: test\nsources: [{file: '~/{split}.jsonl'}]",
    )
    assert load_task("~/tasks/task.yaml").files == (definition.resolve(), train, test)
    assert load_task("~/test.jsonl").files == (test,)
    assert read_json_records("~/test.jsonl")[0][1] == {"text": "a"}
    assert load_task(pd.DataFrame({"text": ["a"]})).files == ()


def test_texts_and_ids_are_tidied_as_in_a_task():
    text = "\xa0cafe\u0301\xa0noir\r\nbon \n"
    (example,) = load_task(pd.DataFrame({"id": [18.0], "text": [text]})).examples
    assert example.text == tidy_text(text) == "café noir\nbon"
    assert example.id == tidy_id(18.0) == tidy_id(" 18") == "18"
