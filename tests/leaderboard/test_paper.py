"""`--layout paper` and `--bibtex`."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from xbench import catalogue
from xbench.errors import UsageError
from xbench.metrics.catalogue import METRICS
from xbench.yaml_files import read_yaml

REFERENCES = read_yaml(Path(catalogue.__file__).with_name("references.yaml"))
MINE = """
def mine(model, batch, scale=1):
    return scale * batch.input_ids.float()

def peak(case, protocol):
    return float(case.scores.max())

mine.display_name, mine.citation = "R&D_100%", "An {unclosed note on $5 #1 ~ \\\\input{x}"
peak.display_name, peak.higher_is_better = "Peak", True
peak.citation = "@misc{ours2026, title = {Peaks}, author = {The xbench maintainers}}"
"""
DOCUMENT = r"""
\documentclass{article}\usepackage{booktabs,graphicx}
\begin{document}\listoftables See Table~\ref{tab:table}.\input{table}
\bibliographystyle{plain}\bibliography{table}\end{document}
"""


@pytest.fixture
def two_tasks(folder, rng):
    noise = rng.normal(0, 0.01, 30)
    for task in ("sst2", "a_b.csv"):
        for name, level in ("ig:steps=8", 0.6), ("ixg", 0.3), ("random", 0.1):
            for metric in ("comprehensiveness", "sufficiency"):
                folder.scores(name, level + noise - noise.mean(), metric, task=task)
    folder.scores("lime", 0.1 + np.tile([0.05, -0.05], 15), task="sst2")
    return folder.path


def row_of(table, start):
    (line,) = (line for line in table.splitlines() if line.startswith(start))
    return line.split(" & ")[1:]


def test_tasks_stand_side_by_side_with_bold_and_signs_by_each_metrics_direction(two_tasks, command):
    _, table = command("leaderboard", two_tasks, "--layout", "paper", "--against", "random")
    assert r"\multicolumn{2}{c}{a\_b.csv} & \multicolumn{2}{c}{sst2}" in table
    best = row_of(table, "Integrated Gradients (steps=8)")
    assert [r"\textbf{0.600}" in cell for cell in best] == [True, False] * 2
    assert [re.search(r"\$(.)\$", cell)[1] for cell in best] == ["+", "-"] * 2
    lime = row_of(table, "LIME")
    assert ["0.100" in cell for cell in lime] == [False, False, True, False]
    assert "$" not in lime[2] and r"~\cite" not in table
    assert table.index("LIME") < table.rindex(r"\midrule") < table.index("(floor)")
    assert "and they beat the floor, by paired tests" in table and r"\label{tab:xbench}" in table


def test_the_caption_claims_no_floor_that_the_table_lacks(two_tasks, command):
    chosen = "--explainer", "ig:steps=8", "--explainer", "ixg"
    _, table = command("leaderboard", two_tasks, "--layout", "paper", *chosen)
    (caption,) = (line for line in table.splitlines() if line.startswith(r"\caption"))
    assert "they beat some other row" in caption and "No floor is shown for a" in caption
    assert caption.count("The model is") == 1
    assert not any(word in caption for word in ("controls", "tuned", "warning"))


def test_no_score_is_bold_below_a_plain_one(folder, command):
    calm, wild = np.tile([0.01, -0.01], 15), np.tile([1.0, 1.0, -2.0], 10)
    folder.scores("ig", 0.6 + calm)
    folder.scores("lime", 0.595 + wild)  # Too uncertain to beat the floor.
    folder.scores("shap", 0.594 - 5 * calm)  # Beaten by none, and far above the floor.
    folder.scores("random", 0.1 + calm / 2)
    _, table = command("leaderboard", folder.path, "--layout", "paper")
    assert re.findall(r"textbf\{(.*?)\}", table) == ["0.600"]


def test_the_bibliography_has_exactly_what_is_cited(two_tasks, command, tmp_path):
    bib = tmp_path / "refs.bib"
    for _ in range(2):
        _, table = command("leaderboard", two_tasks, "--layout", "paper", "--bibtex", bib)
    cited = {key for keys in re.findall(r"\\citep\{(.*?)\}", table) for key in keys.split(",")}
    assert cited == set(re.findall(r"@\w+\{(.*),", bib.read_text()))
    for author in ("sundararajan", "ribeiro", "deyoung", "socher"):
        assert any(key.startswith(author) for key in cited)
    bib.write_text("@book{mine,}")
    with pytest.raises(UsageError, match="not written by xbench"):
        command("leaderboard", two_tasks, "--layout", "paper", "--bibtex", bib)
    assert bib.read_text() == "@book{mine,}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--layout", "paper", "--output", "a.md"], "in .tex"),
        (["--bibtex", "a.bib"], "Add --layout paper"),
        (["--layout", "paper", "--bibtex", "a.tex"], "in .bib"),
        (["--layout", "paper"], "results make 13"),
    ],
)
def test_what_makes_no_table_is_refused(folder, command, arguments, message):
    for task in range(13):
        folder.scores("ig", [0.5, 0.25], task=str(task))
    with pytest.raises(UsageError, match=message):
        command("leaderboard", folder.path, *arguments)


def test_every_reference_is_complete_and_is_for_something_bundled():
    known = {kind: catalogue.entries(kind) for kind in ("explainers", "tasks")}
    known |= {"metrics": METRICS, "protocols": catalogue.entries("metrics")}
    venue = {"inproceedings": "booktitle", "article": "journal", "misc": "howpublished"}
    for key, one in REFERENCES.items():
        assert {"author", "title", "year", venue[one["type"]]} <= one.keys(), key
        assert {"doi", "url"} & one.keys(), key
        assert all({*names} <= known[kind].keys() for kind, names in one["for"].items()), key


@pytest.fixture
def own_table(cli, reviews, tiny_folder):
    Path("my.py").write_text(MINE)
    run = "run", "--task", reviews, "--model", tiny_folder, "--limit", 10
    own = "--explainer", "my.py:mine:scale=2", "--metric", "my.py:peak", "--metric", "comp"
    assert cli(*run, *own, "--explainer", "ixg", "--explainer", "random")[0] == 0
    files = "--output", "table.tex", "--bibtex", "table.bib"
    assert cli("leaderboard", "--layout", "paper", "--against", "ixg", *files)[0] == 0


def test_a_users_explainer_and_metric_are_named_and_cited(own_table):
    table, bib = Path("table.tex").read_text(), Path("table.bib").read_text()
    assert r"R\&D\_100\% (scale=2)~\citep{own-" in table and r"Peak~\citep{ours2026}" in table
    assert "@misc{ours2026, title = {Peaks}" in bib and r"\textbackslash{}input(x)" in bib


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
@pytest.mark.parametrize("natbib", [False, True])
def test_it_compiles_with_every_reference(own_table, natbib):
    from xbench.leaderboard.render.credits import _entry

    bib = Path("table.bib").read_text()
    others = [_entry(key, one) for key, one in REFERENCES.items() if f"{{{key}," not in bib]
    Path("table.bib").write_text("\n".join([bib, *others]))
    document = DOCUMENT.replace("See", r"\nocite{*}See")
    if natbib:
        document = document.replace("graphicx", "graphicx,url,natbib").replace("plain", "plainnat")
    Path("paper.tex").write_text(document)
    latex = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"]
    for step in (latex, ["bibtex", "paper"], latex, latex):
        done = subprocess.run(step, capture_output=True, stdin=subprocess.DEVNULL, check=False)
        assert done.returncode == 0, done.stdout[-2000:]
    assert b"undefined" not in done.stdout
