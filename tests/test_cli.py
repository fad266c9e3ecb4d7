import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import tiny
from rich.console import Console

ROW_KEYS = {
    "task",
    "model",
    "explainer",
    "protocol",
    "metric",
    "mean",
    "ci_low",
    "ci_high",
    "n",
    "n_undefined",
}
STANDARD = [
    "comprehensiveness",
    "sufficiency",
    "aopc_comprehensiveness",
    "aopc_sufficiency",
    "log_odds",
]


def test_run_prints_rows_that_the_leaderboard_repeats(cli, reviews, tiny_folder):
    Path("my.py").write_text(
        "def chatty(model, batch):\n    print('hi')\n    return batch.input_ids"
    )
    explainers = ["--explainer", "ig:steps=2", "--explainer", "my.py:chatty"]
    status, rows, _ = cli(
        "run", *explainers, "--task", reviews, "--model", tiny_folder, "--limit", 9, "--json"
    )
    assert status == 0 and all(row.keys() >= ROW_KEYS for row in rows)
    metrics = [*STANDARD, "plausibility_auc", "plausibility_ap", "accuracy"]
    expected = {(name, metric) for name in explainers[1::2] for metric in metrics}
    assert {(row["explainer"], row["metric"]) for row in rows} == expected

    stored = pd.read_parquet("results/scores").groupby(["explainer", "metric"]).value
    for row in rows + cli("leaderboard", "--json")[1]:
        assert row["mean"] == pytest.approx(stored.mean()[row["explainer"], row["metric"]])
        assert row["ci_low"] <= row["mean"] <= row["ci_high"] and row["n"] + row["n_undefined"] == 9
    assert "my.py:chatty" in cli("leaderboard")[1]


def test_explain_prints_one_score_per_token(cli, tiny_folder):
    arguments = ["explain", "--explainer", "ixg", "--model", tiny_folder, "--text", "a dog"]
    _, one, _ = cli(*arguments, "--text-pair", "unfunny", "--target", "Negative", "--json")
    assert one["tokens"] == ["[CLS]", "a", "dog", "[SEP]", "un", "##funny", "[SEP]"]
    assert len(one["input_ids"]) == len(one["scores"]) == 7 and one["target"] == 0
    logits = tiny.module()(**tiny.tokenizer()("a dog", "unfunny", return_tensors="pt")).logits
    assert one["logits"] == pytest.approx(logits[0].tolist(), abs=1e-5)
    assert "dog" in cli(*arguments)[1]


def test_an_explanation_is_coloured_and_its_text_stays_text():
    from xbench.explanation import Explanation

    tokens = ["[CLS]", "<b>", "[red]\x1b[2J"]
    explanation = Explanation(
        "ixg", tokens, [0, 1, 2], [9, 1, -0.5], 0, "<i>", [1.0], [False, True, True], None
    )
    html = explanation._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html and "<i>" not in html
    assert "background:#e69f00" in html and "background:#aadaf4" in html  # Full orange, half blue.
    console = Console(force_terminal=True, color_system="truecolor", no_color=False)
    with console.capture() as capture:
        console.print(explanation)
    assert "48;2;230;159;0" in capture.get() and "[red]\\x1b[2J" in capture.get()
    assert "\x1b" not in str(explanation)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", "Did you mean 'run'"),
        ("list taks", "Did you mean 'tasks'"),
        ("run --task demo", "--explainer"),
        ("run --explainer ixg --task demo --limt 3", "Did you mean '--limit'"),
        ("run --explainer igx --task demo", "Did you mean 'ixg'"),
        ("run --explainer ixg --task sts2", "Did you mean 'sst2'"),
        ("run --explainer ixg --task demo --metric suficiency", "Did you mean 'sufficiency'"),
        ("run --explainer ixg --task demo --protocol feret", "Did you mean 'ferret'"),
        ("run --explainer ixg --task demo --limit 0", "at least 1"),
        ("run --explainer ixg --task demo --seed -1", "--seed must be"),
        ("run --explainer ixg --task plain.csv", "--model"),
        ("run --explainer ixg --task demo --model ./nowhere", "no model folder"),
        ("run --explainer ig:baseline=blank --task demo --model MODEL", "not a token"),
        ("run --explainer ixg --task plain.csv --model MODEL --metric token_f1", "no rationales"),
        ("run --explainer ixg --task plain.csv --model MODEL --protocol er", "no label"),
        ("run --explainer ixg --task odd.csv --model MODEL --limit 1", "'meh'"),
        ("run --explainer aml --task plain.csv --model MODEL", "--fit-task"),
        ("run --explainer ixg --task demo --model MODEL --out plain.csv", "another --out"),
        ("explain --explainer aml --model MODEL --text a", "--fit-task"),
        ("explain --explainer ixg --model MODEL --text=", "empty"),
        ("explain --explainer ixg --model MODEL --text a --target 2", "0 to 1"),
        ("run --explainer ixg --task demo --model MODEL --protocol ferret --ceiling", "no ceiling"),
        ("leaderboard nowhere", "nowhere"),
    ],
)
def test_bad_usage_gets_one_message_and_status_2(cli, tiny_folder, arguments, message):
    Path("plain.csv").write_text("text\na dog\n")
    Path("odd.csv").write_text("text,label\n" + "a dog,positive\n" * 20 + "soup,meh\n")
    status, output, error = cli(*arguments.replace("MODEL", tiny_folder).split())
    assert (status, output) == (2, "") and message in error.splitlines()[-1]
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("kind", "name"),
    [("tasks", "sst2"), ("explainers", "faml"), ("metrics", "log_odds"), ("protocols", "standard")],
)
def test_list(cli, kind, name):
    assert name in [entry["name"] for entry in cli("list", kind, "--json")[1]]
    assert f"  {name} " in cli("list")[1]


def test_help_list_and_leaderboard_import_nothing_heavy(cli, reviews, tiny_folder):
    cli("run", "--explainer", "random", "--task", reviews, "--model", tiny_folder)
    script = """
import contextlib, sys
from xbench.cli import main
heavy = {"torch", "transformers", "captum", "datasets"}
with contextlib.suppress(SystemExit):
    main(["--help"])
assert main(["list"]) == 0 and not (heavy | {"pandas", "numpy", "pydantic"}) & set(sys.modules)
assert main(["leaderboard"]) == 0 and not heavy & set(sys.modules)
import xbench
assert xbench.load().rows() and not heavy & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
