"""Users' files: saved in any usual way they give the same examples, or a message that says why."""

import csv
import datetime
import io
import json
import math
import unicodedata
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from xbench.errors import UsageError
from xbench.tasks import Columns, Example, load_task, read_json_records

HEADER = ["id", "text", "label"]
ROWS = [
    ["007", 'The café was "lovely", really.', "positive"],
    ["8", "NA", "negative"],
    ["x", "Not good; I won’t return.\nEver.", "negative"],
    ["10", "null", "positive"],
    ["11", "2021-03-04", "positive"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
EXPECTED = tuple(Example(id, text, label=label) for id, text, label in ROWS)


def delimited(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


CSV = delimited()
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
VARIANTS = {
    "clean.csv": CSV,
    "UPPER.CSV": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16-unmarked.csv": CSV.encode("utf-16-be"),
    "windows.csv": CSV.encode("cp1252"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "split-accents.csv": unicodedata.normalize("NFD", CSV),
    "no-break-spaces.csv": CSV.replace(" ", "\xa0"),
    "semicolons.csv": "sep=;\n" + delimited(delimiter=";"),
    "title.csv": 'My "reviews, 2024\n\n' + CSV,
    "title-says-text.csv": "Text\n" + CSV,
    "empty-rows.csv": delimited([HEADER, [], ROWS[0], ["", "", ""], *ROWS[1:], [" "]]),
    "header.csv": delimited([["ID", " text ", "Label"], *ROWS]),
    "labels.csv": CSV.replace("positive", "Positive ").replace("negative", "NEGATIVE"),
    "padded.csv": CSV.replace("007,", "007 , ").replace('",positive', '" , positive'),
    "backslashes.csv": CSV.replace('""', '\\"'),
    "joined.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "total.csv": CSV + "Total,,3\n",
    "fenced.csv": f"```csv\n{CSV}```\n",
    "tabs.tsv": delimited(delimiter="\t"),
    "excel-unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "lines.jsonl": JSONL,
    "windows.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
    "lines.json": JSONL,
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "table.parquet": pd.DataFrame(RECORDS).to_parquet(),
    "sheet.xlsx": workbook(Data=[HEADER, *ROWS]),
    "cover.xlsx": workbook(Cover=[["Survey"]], Data=[["Reviews"], [], HEADER, [], *ROWS]),
    "numbers.xlsx": workbook(Data=[HEADER, ROWS[0], [8.0, "NA", "negative"], *ROWS[2:]]),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_of_saving_gives_the_same_task(write, name):
    task = load_task(write(name, VARIANTS[name]))
    assert task.examples == EXPECTED
    assert task.key == load_task(write("reference.csv", CSV)).key
    assert (task.split, task.labels, task.model) == ("all", (), None)


@settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    texts=st.lists(st.text("ab é,;|\t\"'\\\n#", max_size=10).map("<{}>".format), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    header=st.sampled_from([["text"], ["text", "label"], ["label", "text"]]),
)
def test_any_text_survives_a_csv_file(write, texts, delimiter, encoding, header):
    rows = [[{"text": text, "label": "1"}[name] for name in header] for text in texts]
    content = delimited([header, *rows], delimiter=delimiter).encode(encoding)
    assert [e.text for e in load_task(write("any.csv", content)).examples] == texts


def test_rows_are_numbered_without_titles_and_blank_rows_but_with_empty_texts(write):
    task = load_task(write("a.csv", "Title\n\ntext,label\na,1\n\n ,0\nc,0\n"))
    assert [(e.id, e.origin) for e in task.examples] == [
        ("0", "line 4 of a.csv"),
        ("2", "line 7 of a.csv"),
    ]
    assert "Skipped 1 empty text, first in line 6 of a.csv." in task.notes


def test_numeric_labels_have_one_spelling_and_minus_one_is_a_label(write):
    task = load_task(write("a.csv", "text;label\na;1.0\nb;0,0\nc;-1\nd;\ne;0.5\n"))
    assert [e.label for e in task.examples] == ["1", "0", "-1", None, "0.5"]
    assert task.notes == ("Kept 1 text without a label, first in line 5 of a.csv.",)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", 'Good plot, text, cast\n\n"So" dull\n', ["Good plot, text, cast", '"So" dull']),
        ("a.txt", "one\u2028line\n", ["one\u2028line"]),
        ("a.csv", 'text\nGood, but long\n"Bad, very"\n', ["Good, but long", "Bad, very"]),
        ("a.tsv", 'text\tlabel\n"Wow" he said\t1\n', ['"Wow" he said']),
        ("a.tsv", 'text\tlabel\n"Open\t1\nshut"\t0\n', ['"Open', 'shut"']),
        ("a.csv", "text\nZu „groß“ für Bären\n".encode("cp1252"), ["Zu „groß“ für Bären"]),
        ("a.csv", "text\ntrop adorééééé\n".encode("cp1252"), ["trop adorééééé"]),
        ("a.json", '["one", "two"]', ["one", "two"]),
        ("a.jsonl", '{"text": "only", "rationale": [{"start": 0, "end": 2}]}', ["only"]),
    ],
)
def test_texts_that_look_like_structure(write, name, content, texts):
    assert [e.text for e in load_task(write(name, content)).examples] == texts


def test_columns_can_be_named_or_ignored(write):
    path = write("a.csv", "id,Premise,Hypothesis,gold\n1,p,h1,x\n1,p,h2,y\n1,q,h3,x\n")
    columns = Columns(text="premise", text_pair="hypothesis", label="gold", id="")
    first, second, third = load_task(path, columns=columns).examples
    assert (first.id, first.text, first.text_pair, first.label) == ("0", "p", "h1", "x")
    assert first.group == second.group != third.group


def test_labels_under_another_name_are_pointed_out(write):
    assert "--label-column" in load_task(write("a.csv", "text,sentiment\na,1\n")).notes[0]


def test_the_key_follows_the_content(write):
    contents = ["text,label\na,1", "text,label\nb,1", "text,label\na,0", "text,label,id\na,1,z"]
    contents += ["text,label,rationale\na,1,a", "text,label,text_pair\na,1,b"]
    assert len({load_task(write("a.csv", content)).key for content in contents}) == len(contents)


def test_a_sheet_is_chosen_by_split(write):
    path = write("a.xlsx", workbook(train=[["text"], ["a"]], test=[["text"], ["b"]]))
    with pytest.raises(UsageError, match=r"'train', 'test'.*--split"):
        load_task(path)
    task = load_task(path, split="test")
    assert (task.split, task.examples[0].text) == ("test", "b")


def test_an_id_that_excel_pads_keeps_its_zeros(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "text"])
    book.active.append([7, "a"])
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert load_task(tmp_path / "a.xlsx").examples[0].id == "007"


REFUSALS = [
    ("a.csv", "", "is empty"),
    ("a.csv", "text,label\n", "no rows"),
    ("a.csv", "text,label\n,1\n", "Every text"),
    ("a.csv", "txt;label\na, b;1\n", "'txt', 'label'. Did you mean 'txt'"),
    ("a.csv", "kind,body\ntext,a\ntext,b\n", "no column 'text'"),
    ("a.csv", "kind,body\ntext,a\nimage,b\n", "If row 2 is the header, remove the rows above"),
    ("a.csv", "kind,body\nimage,a\n\ntext,b\nimage,c\n", "columns are: 'kind', 'body'"),
    ("a.csv", "kind,2024\ntext,5\nimage,6\n", "columns are: 'kind', '2024'"),
    ("a.jsonl", '{"text": "a", "label": "\\ud83d"}', "label in line 1 of a.jsonl holds half"),
    ("a.csv", "text,Text\na,b\n", "2 columns that could be 'text'"),
    ("a.csv", "id,text\n1,a\n2,b\n1,c\n", "'1' is used twice, in line 2 of a.csv and line 4"),
    ("a.csv", "id,text\n1,a\n,b\n", "id in line 3 of a.csv is empty"),
    ("a.csv", "text,label\ngood, but long,1\n", "line 2 of a.csv lies past"),
    ("a.csv", 'text,label\nfine,1\n"open,1\nnext,0\n', "quotation mark in line 3"),
    ("a.csv", "text,text_pair\na,b\nc,\n", "text pair in line 3 of a.csv is empty"),
    ("a.csv", "text\nОчень хорошо\n".encode("cp1251"), "line 2. Save it as UTF-8"),
    ("a.csv", "text\nI don’t like the café\n".encode("mac-roman"), "Save it as UTF-8"),
    ("a.csv", "text\ncafé\n".encode() + b"caf\xe9\n", "line 3. Save it as UTF-8"),
    ("a.csv", VARIANTS["sheet.xlsx"], "Save it as UTF-8"),
    ("a.jsonl", '{"text": "a"}\n{"text": "b}\n', "Invalid JSON in line 2"),
    ("a.json", '[\n{"text": "a"},\n{"text" "b"}]', "lines 1 to 3.*column 9 of line 3"),
    ("a.jsonl", '{"text": "a"}\n[1]\n', "object in line 2"),
    ("a.jsonl", '{"text": "a", "text": "b"}', "'text' twice"),
    ("a.jsonl", '{"text": "a"}\n{"text": ["b"]}', "text in line 2"),
    ("a.jsonl", '{"text": "a", "label": [1, 2]}\n{"text": "b", "label": 1}', "one class per row"),
    ("a.jsonl", '{"text": "cut \\ud83d"}', "half of a character"),
    ("a.json", "[" * 100_000, "nested too deeply"),
    ("a.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "several lists"),
    ("a.parquet", "text\na\n", "as Parquet"),
    ("a.parquet", pd.DataFrame({"body": ["a"]}).to_parquet(), "columns are: 'body'"),
    ("a.xlsx", "text\na\n", "as an Excel workbook"),
    ("a.pkl", "anything", "save it as one of"),
    ("a.txt", "x" * 1_000_001, "limit of 1,000,000 characters"),
    ("a.txt", "x\n" * 1_000_001, "limit of 1,000,000 rows"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_a_refusal_names_its_cause(write, name, content, message):
    with pytest.raises(UsageError, match=message):
        load_task(write(name, content))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(257 << 20)
    with pytest.raises(UsageError, match="256 MiB"):
        load_task(tmp_path / "huge.csv")


def test_wrong_names_get_a_way_out(write, tmp_path):
    with pytest.raises(UsageError, match="Did you mean 'sst2'"):
        load_task("sst-2")
    with pytest.raises(UsageError, match=r"Cannot read data/missing\.csv"):
        load_task("data/missing.csv")
    with pytest.raises(UsageError, match="is a folder"):
        load_task(tmp_path)
    with pytest.raises(UsageError, match="no split 'test'"):
        load_task(write("a.csv", CSV), split="test")
    with pytest.raises(UsageError, match="cannot be a list"):
        load_task(["a text"])


def test_json_records_keep_their_numbers_and_lines(write):
    content = '{"scores": [1, 0.5]}\r\n\r\n{"scores": [NaN, Infinity]}\r\n'.encode("utf-16")
    first, (origin, record) = read_json_records(write("x.jsonl", content))
    assert first == ("line 1 of x.jsonl", {"scores": [1, 0.5]})
    assert origin == "line 3 of x.jsonl"
    assert math.isnan(record["scores"][0]) and record["scores"][1] == math.inf


@pytest.mark.parametrize(
    "record", [r'{"id": "a\ud83d"}', r'{"tokens": ["a", "\uDE00"]}', r'{"\\\ud83d": 1}']
)
def test_json_records_refuse_half_a_character(write, record):
    whole = r'{"id": "\ud83d\ude00 \\ud83d"}'
    assert read_json_records(write("x.jsonl", whole))[0][1] == {"id": "😀 \\ud83d"}
    for content in (f"{whole}\n{record}\n", f"[{whole},\n{record}]"):
        with pytest.raises(UsageError, match=r"line 2 of x\.jsonl holds half of a character"):
            read_json_records(write("x.jsonl", content))


def read(path, **columns):
    return [(e.id, e.text, e.label) for e in load_task(path, columns=Columns(**columns)).examples]


@pytest.mark.parametrize(
    "content",
    [
        'text,label,"Reviewer\nnotes"\ngood,1,x\nbad,0,y\n',
        'text;"Reviewer\nnotes";label\ngood;x;1\nbad;y;0\n',
        '"Reviewer\nnotes"\ttext\tlabel\nx\tgood\t1\ny\tbad\t0\n',
        '"My title\ntext, "Reviewer\n\nnotes" , label\n"good", x, 1\nbad, y, 0\n',
        " text ,label\ngood,1\n text ,label\nText,Label\nbad,0\n",
    ],
)
def test_a_wrapped_or_repeated_header_is_no_example(write, content):
    assert read(write("a.csv", content)) == [("0", "good", "1"), ("1", "bad", "0")]


@pytest.mark.parametrize("name", ["text", "review"])
@pytest.mark.parametrize(
    "title",
    [
        [["Reviews", " March 2024"]],
        [["Reviews", " all shops"]],
        [["Exported", datetime.date(2024, 3, 1)]],
        [["Author:", "Jo"], ["Rows", 2]],
        [["Author", "Jo"], []],
    ],
    ids=str,
)
def test_a_title_as_wide_as_the_header(write, title, name):
    expected = [("0", "good; very", None), ("1", "bad, very", None)]
    for rows in (
        [[name, "source"], ["good; very", "web"], ["bad, very", "web"]],
        [[name], ["good; very"], ["bad, very"]],
    ):
        assert read(write("a.csv", delimited(title + rows)), text=name) == expected
        assert read(write("a.xlsx", workbook(Data=title + rows)), text=name) == expected


def test_an_empty_text_in_one_column_is_counted_but_a_blank_line_is_not(write):
    task = load_task(write("a.csv", 'text\ngood\n\n""\n \nbad\n'))
    assert [(e.id, e.text) for e in task.examples] == [("0", "good"), ("2", "bad")]
    assert task.notes == ("Skipped 1 empty text, first in line 4 of a.csv.",)


def test_labels_are_folded_like_a_model_s_class_names(write):
    path = write("a.csv", "text,label\na,Θετικός\nb,groß\nc,GROSS\n")
    assert [e.label for e in load_task(path).examples] == ["θετικόσ", "gross", "gross"]


def test_a_date_cell_gains_no_time(write):
    rows = [["text"], [datetime.date(2021, 3, 4)], [datetime.datetime(2021, 3, 4, 9, 30)]]
    task = load_task(write("a.xlsx", workbook(Data=rows)))
    assert [e.text for e in task.examples] == ["2021-03-04", "2021-03-04 09:30:00"]


def formula_label(cell, calculated):
    """A workbook whose one label is the given XML, which openpyxl cannot write."""
    source = zipfile.ZipFile(io.BytesIO(workbook(Data=[["text", "label"], ["a", 7]])))
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name in source.namelist():
            part = source.read(name).replace(b' t="n"><v>7</v>', cell.encode())
            archive.writestr(name, part.replace(b'fullCalcOnLoad="1"', b"") if calculated else part)
    return out.getvalue()


@pytest.mark.parametrize(
    ("cell", "label"), [("><f>1-1</f><v>0</v>", "0"), (' t="str"><f>""</f><v></v>', None)]
)
def test_a_formula_gives_its_result(write, cell, label):
    assert read(write("a.xlsx", formula_label(cell, calculated=True))) == [("0", "a", label)]


@pytest.mark.parametrize("cell", ["><f>2-1</f><v/>", "><f>2-1</f><v>0</v>"])
def test_a_formula_without_its_result_is_refused_where_it_is_used(write, cell):
    path = write("a.xlsx", formula_label(cell, calculated=False))
    with pytest.raises(UsageError, match=r"'label' in row 2 of a\.xlsx holds a formula"):
        load_task(path)
    assert read(path, label="") == [("0", "a", None)]


def test_a_total_needs_no_result(write):
    rows = [["text", "label"], ["a", 1], ["Total", "=SUM(B2:B2)"]]
    assert read(write("a.xlsx", workbook(Data=rows))) == [("0", "a", "1")]
