"""`xbench explain --input`: a file's rows as JSON Lines, or as one page."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import tiny

TEXTS = ["  the soup\xa0was  cold ", "", "cafe\u0301 <script>warm</script>\n\u2028🙂"]
TICKETS = pd.DataFrame({"Ticket": ["a", "<i>", "c"], "body": TEXTS, "label": ["?", "", "[1]"]})
COLUMNS = ["--text-column", "body", "--id-column", "Ticket"]


@pytest.fixture
def explain(cli, tiny_folder):
    TICKETS.to_csv("tickets.csv", index=False)
    return lambda *more: cli("explain", "--explainer", "ixg", "--model", tiny_folder, *more)


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_every_row_gets_a_line_with_its_own_text(explain, suffix):
    name = f"tickets.{suffix}"
    if suffix == "jsonl":
        TICKETS.to_json(name, orient="records", lines=True)
    else:
        getattr(TICKETS, f"to_{suffix}".replace("xlsx", "excel"))(name, index=False)
    status, output, messages = explain("--input", name, *COLUMNS, "--unit", "word")
    rows = rows_of(output)
    assert [(row["id"], row["text"]) for row in rows] == [*zip(TICKETS.Ticket, TEXTS, strict=True)]
    assert ["error" in row for row in rows] == [False, True, False]
    for row in rows[::2]:
        assert [row["text"][u["start"] : u["end"]] for u in row["units"]] == row["text"].split()
    assert status == 1 and "1 of 3 texts could not" in messages and "id <i>" in messages
    assert explain("--input", name, *COLUMNS, "--unit", "word", "--output", "o/a.jsonl")[:2] == (
        1,
        "",
    )
    assert Path("o/a.jsonl").read_text() == output


def test_pairs_targets_and_an_encoding(explain):
    rows = "text,text_pair,target\nсуп,warm,negative\ncold,,1\n"
    Path("pairs.csv").write_text(rows, encoding="cp1251")
    arguments = "--input", "pairs.csv", "--encoding", "cp1251"
    status, output, _ = explain(*arguments, "--target-column", "target")
    got = [(row["id"], row["text"], row["text_pair"], row["target"]) for row in rows_of(output)]
    assert (status, got) == (0, [("0", "суп", "warm", 0), ("1", "cold", None, 1)])
    assert [row["target"] for row in rows_of(explain(*arguments, "--target", "1")[1])] == [1, 1]


def test_a_task_file_gives_the_rows_and_the_model(cli, tiny_folder):
    Path("rows.csv").write_text("text\na dog\n")
    Path("task.yaml").write_text(
        "description: Rows\ncredit: Us\nlicence: private\n"
        f"model: {tiny_folder}\nsplits: {{test: 1}}\nsources: [{{file: rows.csv}}]\n"
    )
    status, output, messages = cli("explain", "--explainer", "ixg", "--input", "task.yaml")
    assert status == 0, messages
    assert rows_of(output)[0]["tokens"] == ["[CLS]", "a", "dog", "[SEP]"]


def test_a_language_model_takes_each_rows_contrast(cli):
    Path("next.csv").write_text("text,target,foil\nthe soup was ,warm,cold\na,unfunny,un\n")
    model = tiny.save("lm", "gpt2", kind="next-token")
    status, output, _ = cli(
        "explain", "--explainer", "ixg", "--model", model, "--input", "next.csv"
    )
    good, bad = rows_of(output)
    assert (status, good["target_name"]) == (1, "'warm' rather than 'cold'")
    assert "same token" in bad["error"]


def test_the_page_loads_nothing_and_keeps_text_as_text(explain):
    explain("--input", "tickets.csv", *COLUMNS, "--output", "out.html")
    page = Path("out.html").read_text(encoding="utf-8")
    assert not re.search("<script|<i>|<link|src=|url\\(|http:|https:", page)
    text = re.sub("<.*?>", "", page)
    assert "cafe\u0301 &lt;script&gt;warm&lt;/script&gt;\n\u2028🙂" in text and TEXTS[0] in text
    assert "1 of 3 rows could not" in text and text.count("underlined blue") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--input in.jsonl --output in.jsonl", "not replaced"),
        ("--input in.jsonl --output link.jsonl", "not replaced"),
        ("--text a --fit-task in.jsonl --output in.jsonl", "not replaced"),
        ("--input in.jsonl --output out.csv", ".jsonl for JSON Lines"),
        ("--input in.jsonl --output .", "Cannot write"),
        ("--input in.jsonl --output in.jsonl/out.jsonl", "Cannot write"),
        ("--input in.jsonl --output out.jsonl --target meh", "Unknown target"),
        ("--input in.jsonl --target meh", "Unknown target"),
        ("--input in.jsonl --target 1 --target-column text", "Give only one"),
        ("--input in.jsonl --unit words", "Did you mean 'word'"),
        ("--input in.jsonl --text a", "not allowed with"),
        ("--input tickets.csv", "--text-column"),
        ("--input nowhere.csv", "Check the path"),
    ],
)
def test_bad_usage_writes_nothing(explain, arguments, message):
    content = '{"text": ""}\n{"text": "a dog"}\n'
    Path("in.jsonl").write_text(content)
    Path("link.jsonl").symlink_to("in.jsonl")
    status, output, messages = explain(*arguments.split())
    assert (status, output) == (2, "") and message in messages.splitlines()[-1]
    assert Path("in.jsonl").read_text() == content and not list(Path().glob("out.*"))


def test_the_manuals_commands(cli, reviews, tiny_folder):
    page = (Path(__file__).parents[1] / "docs" / "explaining.md").read_text(encoding="utf-8")
    for command in re.search("```sh\n(.*?)```", page, re.S)[1].splitlines():
        assert cli(*shlex.split(command.replace("./my-model", tiny_folder))[1:])[0] == 0
    assert len(rows_of(Path("out.jsonl").read_text())) == 40
    assert Path("out.html").read_text(encoding="utf-8").count("<section>") == 40
