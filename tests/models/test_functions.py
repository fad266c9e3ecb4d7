"""A model that is only a function from texts to probabilities."""

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import xbench
from xbench.errors import UsageError
from xbench.models import load_model
from xbench.models.function import Words
from xbench.tasks import Example

PIPELINE = """
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

train = pd.read_csv("reviews.csv")
pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100)).fit(train.text, train.label)
"""


def warmth(texts):
    return np.array(
        [2.0 * text.split().count("warm") - text.split().count("cold") for text in texts]
    )


def chances(texts):
    return np.stack([expit(-warmth(texts)), expit(warmth(texts))], axis=1)


def fitted(classifier):
    rows = tiny.planted(40)
    return make_pipeline(TfidfVectorizer(), classifier).fit(rows.text, rows.label)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab \n\t\u00a0\u0301😀", min_size=1).filter(str.strip))
def test_the_function_gets_an_intact_text_exactly_as_it_was_given(text):
    words = Words(None)
    (item,) = words.encode([Example("", text)])
    assert words.text_of(item.row.ids.tolist()) == text
    assert [text[start:end] for start, end in item.offsets] == text.split()


@pytest.mark.parametrize(
    ("function", "head", "expected"),
    [
        (chances, None, [expit(1) - expit(-1), 0, expit(1) - expit(2)]),
        (lambda texts: expit(warmth(texts)), None, [expit(1) - expit(-1), 0, expit(1) - expit(2)]),
        (
            lambda texts: chances(texts) / 2,
            "multi-label",
            np.array([expit(1) - expit(-1), 0, expit(1) - expit(2)]) / 2,
        ),
        (warmth, "regression", [2, 0, -1]),
    ],
)
def test_occlusion_deletes_each_word(function, head, expected):
    got = xbench.explain("occlusion", function, "warm  and cold", head=head)
    assert got.tokens == ["warm", "and", "cold"]
    assert got.scores == pytest.approx(expected, abs=1e-6)


def test_a_pipeline_goes_from_a_file_to_a_report_and_through_the_gate(cli, reviews, tmp_path):
    (tmp_path / "model.py").write_text(PIPELINE)
    command = ["run", "--model", "model.py:pipeline", "--task", reviews, "--limit", 20]
    command += [f"--explainer={name}" for name in ("lime:samples=50", "occlusion", "random")]
    status, _, err = cli(*command, "--output", "report.html")
    assert status == 0, err
    assert "occlusion" in (tmp_path / "report.html").read_text()
    scores = xbench.load("results").scores.pivot_table("value", "metric", "explainer")
    assert scores.occlusion.comprehensiveness > scores.random.comprehensiveness + 0.2
    assert cli(*command, "--out", "again")[0] == 0
    assert cli("check", "again", "--baseline", "results")[0] == 0


def test_a_stored_score_is_the_pipelines_own_drop(tmp_path):
    pipeline, text = fitted(LogisticRegression()), "the soup was warm"
    results = xbench.run("occlusion", pd.DataFrame({"text": [text]}), pipeline, out=tmp_path)
    intact, without = pipeline.predict_proba([text, "the soup was"])
    (stored,) = results.scores.query("metric == 'comprehensiveness'").value
    assert stored == pytest.approx((intact - without)[intact.argmax()], abs=1e-9)


def test_the_key_follows_what_was_fitted():
    keys = [load_model(fitted(LogisticRegression(C=c))).key for c in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("model", "explainer", "cause"),
    [
        (chances, "ixg", "function"),
        (chances, "attention", "function"),
        (warmth, "occlusion", "--head regression"),
        (lambda texts: ["warm"] * len(texts), "occlusion", "row of numbers"),
        (lambda texts: [[0.5, 0.5]], "occlusion", "for each text"),
        (lambda texts: 1 / 0, "occlusion", "ZeroDivisionError"),
        (fitted(LinearSVC()), "occlusion", "no predict_proba"),
        (fitted(LogisticRegression())[-1], "occlusion", "vectoriser"),
    ],
)
def test_refusals_name_the_cause(model, explainer, cause):
    with pytest.raises(UsageError, match=cause):
        xbench.explain(explainer, model, "the soup was cold")
