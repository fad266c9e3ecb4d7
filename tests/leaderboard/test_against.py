"""`xbench leaderboard --against`."""

import json

import pytest
from scipy import stats

from xbench.errors import UsageError
from xbench.leaderboard import load_results

KEYS = ["difference", "difference_low", "difference_high", "p_value"]


@pytest.mark.parametrize("metric", ["comprehensiveness", "sufficiency"])
def test_differences_match_a_paired_t_test(folder, command, rng, metric):
    values = rng.normal(size=80) + rng.normal([[0.0], [0.1], [-0.1]], 0.3, (3, 80))
    for name, own in zip(("./my.py:f", "up", "down"), values, strict=True):
        folder.scores(name, list(own), metric)
    rows = json.loads(command("leaderboard", folder.path, "--against", "my.py:f", "--json")[1])
    assert rows == load_results([folder.path]).against("my.py:f").rows()
    found = {row["explainer"]: [row[key] for key in KEYS] for row in rows}
    assert found["./my.py:f"] == [0, 0, 0, 1]
    for name, own in (("up", values[1]), ("down", values[2])):
        test = stats.ttest_rel(own, values[0])
        expected = (own - values[0]).mean(), *test.confidence_interval()
        assert found[name][:3] == pytest.approx(expected, abs=0.005)
        assert stats.norm.isf(found[name][3] / 2) == pytest.approx(
            stats.norm.isf(test.pvalue / 2), rel=0.05
        )


def test_every_format_shows_them_and_what_cannot_be_compared_is_null(folder):
    folder.scores("ig", [0.5, 0.75, None])
    folder.scores("<ixg>", [0.25, 0.254, 9.0])
    folder.scores("ig", [1.0, 1.0], "accuracy")
    folder.scores("ig", [0.5], task="other")
    plain = load_results([folder.path])
    results = plain.against("<ixg>")
    for format in ("table", "md", "latex", "csv", "json", "html"):
        assert "0.373" in results.render(format)
    assert "<ixg>" not in results.render("html")
    rows = [row for row in results.rows() if row["explainer"] == "ig"]
    assert [row["n_paired"] for row in rows] == [None, 2, None]
    assert list(rows[0]) == [*plain.rows()[0], *KEYS, "n_paired"]
    with pytest.raises(UsageError, match="Unknown explainer 'lime'"):
        plain.against("lime")
