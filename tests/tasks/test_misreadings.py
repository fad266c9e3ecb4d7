"""Files that could be read wrongly without any error, and unusual encodings and paths."""

import csv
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
        'label|text\ngood|Nice songs\nbad|"Starts well\ngood|Ends badly"\nbad\n',
    ],
)
def test_rows_joined_by_stray_quotes_are_refused(write, rows, delimiter):
    with pytest.raises(UsageError, match=r"quotation mark in line [23] of a.csv joins"):
        load_task(write("a.csv", rows.replace("|", delimiter)))


@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"good film,1\nbad,0\nfine 5",1\nslow,0\n',
        'text,label\n"good film,1\nbad, very bad,0\nfine 5",1\nslow,0\n',
        'text\tlabel\n"good film\t1\nbad\t0\t\nfine 5"\t1\nslow\t0\n',
        'text\tlabel\n"good film\t1\nbad\nfine 5"\t1\n""\t0\nslow\t0\n',
        'text\n"good film\nbad\nfine 5"\nslow\n',
    ],
)
def test_a_valid_cell_whose_lines_could_be_rows_gets_a_note(write, content):
    task = load_task(write("a.csv", content))
    assert len(task.examples) == 2
    assert "quotation mark in line 2 of a.csv joins 3 lines" in task.notes[0]


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "text", ["It cost $1,200\nand broke in a week", "Seen on May 3,2021\nLoved it", "a,1\nb;1\nc"]
)
def test_a_text_that_resembles_rows_is_read_as_pandas_wrote_it(write, text, separator):
    rows = [(text, "0"), ("good film", "1"), ("bad", "0")]
    content = pd.DataFrame(rows, columns=["text", "label"]).to_csv(index=False, sep=separator)
    assert pairs(write("a.csv", content)) == rows


def test_rows_joined_below_an_id_get_a_note(write):
    task = load_task(write("a.csv", 'id,text\n1,"Starts well\n2,Ends badly"\n3\n'))
    assert "quotation mark in line 2 of a.csv joins 2 lines" in task.notes[0]


def test_a_line_break_alone_gets_no_note(write):
    assert load_task(write("a.csv", 'text,label\n"Hi\nbye",1\n')).notes == ()


def test_a_tsv_file_with_two_readings_follows_its_header(write):
    frame = pd.DataFrame({"text": ["bad", "a\tb\nc"], "label": [1, 0]})
    task = load_task(write("a.tsv", frame.to_csv(index=False, sep="\t")))
    assert len(task.examples) == 3
    assert "quotation mark in line 3 of a.tsv" in task.notes[0]
    quoted = frame.to_csv(index=False, sep="\t", quoting=csv.QUOTE_ALL)
    assert pairs(write("a.tsv", quoted)) == [("bad", "1"), ("a\tb\nc", "0")]


@pytest.mark.parametrize(
    "content",
    [
        "text;label\ngood,pos\nbad,neg\n",
        'text,label\n"good,1"\n"bad,0"\n',
        "text,label\ngood;1.0\nbad;0.0\nfine;1.0\n",
        "text;label\ngood,1,\nbad,0,\n",
        "text,label\ngood;positive\nbad;negative\nok\n",
    ],
)
def test_rows_with_another_separator_than_the_header_are_refused(write, content):
    with pytest.raises(UsageError, match=r"line 2 of a\.csv .* read as one text"):
        load_task(write("a.csv", content))
    assert load_task(write("a.csv", content), columns=Columns(label="")).examples


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.csv", "text\ngood,1\nbad,0\n", 2),
        ("a.csv", "text,label\ngood;1,\nbad;0,\n", 2),
        ("a.csv", "text,label\ngood,1\nbad,0\nfine;1\n", 4),
        ("a.csv", "text,label\ngood film;very positive\nbad film;very negative\n", 2),
        ("a.tsv", "text\tlabel\ngood film    1\nbad film    0\n", 2),
        ("a.txt", "review,stars\ngood,1\nbad,0\n", 1),
        ("a.txt", "pos\tgood film\nneg\tbad film\n", 1),
    ],
)
def test_a_text_that_may_hold_its_label_gets_a_note(write, name, content, line):
    path = write(name, content)
    assert f"line {line} of {name} seems to hold columns" in load_task(path).notes[0]
    assert load_task(path, columns=Columns(label="")).notes == ()


def test_texts_that_end_in_a_large_number_hold_no_labels(write):
    texts = ["It cost 1,000", "Not worth 2,000"]
    assert pairs(write("a.txt", "\n".join(texts))) == [(text, None) for text in texts]


def test_a_last_text_named_total_is_kept_if_its_label_is_a_usual_one(write):
    rows = "text,label\na,1\nb,0\nc,1\n"
    assert pairs(write("a.csv", rows + "total,1"))[-1] == ("total", "1")
    task = load_task(write("a.csv", rows + "total,2"))
    assert (len(task.examples), task.notes) == (3, ("Skipped the total in line 5 of a.csv.",))


def test_na_is_left_to_the_model_unless_the_classes_are_declared(write):
    path = write("a.csv", "text,label\na,NA\nb,NaN\nc,#N/A\nd,none\n")
    assert pairs(path) == [("a", "na"), ("b", "nan"), ("c", "#n/a"), ("d", "none")]
    assert "line 2 of a.csv, counts as missing unless the model" in load_task(path).notes[0]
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


@pytest.mark.parametrize("repeats", [1, 40])
@pytest.mark.parametrize(
    "texts", [["€5", "£3"], ["5 m³ ±2° ½ © ® ™", "§ ¶ • µ"], ["…", "—"], ["IRMÃ… é", "adoréééé"]]
)
def test_windows_1252_may_be_dense_in_symbols(write, texts, repeats):
    content = "text;label\n" + "".join(f"{text};1\n" for text in texts * repeats)
    assert pairs(write("a.csv", content.encode("cp1252"))) == [(t, "1") for t in texts * repeats]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Καλή ταινία", "cp1253"),
        ("良い映画です", "cp932"),
        ("这部电影很好看", "gbk"),
        ("było", "cp1250"),
        ("סרט טוב", "cp1255"),
    ],
)
def test_another_code_page_is_not_taken_for_windows_1252(write, text, encoding):
    with pytest.raises(UsageError, match="--encoding"):
        load_task(write("a.csv", f"text\n{text}\n".encode(encoding)))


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
