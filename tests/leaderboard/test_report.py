"""The HTML report and its plots."""

import re

import numpy as np
import pandas as pd
import pytest

from xbench.leaderboard import load_results
from xbench.leaderboard.page.heatmaps import heatmaps
from xbench.leaderboard.render.drawing import Palette, spread
from xbench.leaderboard.render.plots import board_plots, mean_curves, pareto_front

MARKUP = "</script><img/src=x>$\\oops$"


@pytest.fixture
def results(folder):
    tokens = [["[CLS]", "good", MARKUP, "[SEP]"], ["[CLS]", "cold", "soup", "[SEP]"]]
    for name, scores in (("ig", [0.0, 4.0, -1.0, 0.0]), (MARKUP, [0.0, 1.0, 0.5, 0.0])):
        folder.attributions(name, [scores] * 2, tokens, rationale=["good"])
        folder.scores(name, [0.5, 0.7], "plausibility_auc", curve_x=[1, 2], curve_y=[0.5, 0.6])
    folder.scores("ig", [0.5], task="other")
    return load_results([folder.path])


def test_the_report_stands_alone_and_rebuilds_exactly(results):
    page = results.render("html")
    assert page == results.render("html")
    assert MARKUP not in page and page.count("<svg") == 4
    assert not re.findall(r"""(?:src|href)=["'](?!#|data:)|url\((?!#)|@import""", page)


@pytest.mark.parametrize(("format", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_plots_can_be_saved_from_scores_alone(folder, command, tmp_path, format, start):
    folder.scores("ig", [0.5, 0.7], model="../models/tiny")
    folder.scores("random", [0.0, 0.1], model="../models/tiny")
    command("leaderboard", folder.path, "--plots", tmp_path / "plots", "--plot-format", format)
    (path,) = (tmp_path / "plots").iterdir()
    assert path.name == f"1-toy-tiny-standard-cost.{format}"
    assert path.read_bytes().startswith(start)


def test_the_pareto_front():
    points = {"slow": (9, 5), "wasteful": (4, 3), "good": (2, 3), "cheap": (1, 1), "poor": (1, 0)}
    assert pareto_front(points) == ["cheap", "good", "slow"]


def test_a_map_chosen_by_its_score_is_marked_and_kept_off_the_front(folder):
    folder.scores("faml", [0.9] * 4, seconds=1.0, selected_on="test")
    folder.scores("aml", [0.5] * 4, seconds=0.1, selected_on="validation")
    folder.scores("lime", [0.6] * 4, seconds=2.0)
    (plot,) = board_plots(load_results([folder.path]).review.audits[0], [])
    assert "aml, lime. Kept off the front, as tuned on these examples: faml." in plot.caption
    (axes,) = plot.figure.axes
    from_the_top = sorted(axes.texts, key=lambda text: -text.get_position()[1])
    assert [text.get_text() for text in from_the_top] == ["faml ‡", "lime", "aml ‡"]


def test_names_are_moved_apart_and_stay_inside():
    assert spread([0.1, 0.1, 0.5, 0.95, 1.0], 0.1) == pytest.approx([0.1, 0.2, 0.5, 0.9, 1.0])


def test_an_explainer_has_one_colour_in_every_table(folder):
    for task, names in (("one", ["attention", "ig"]), ("two", ["ig", "lime"])):
        for name in names:
            folder.scores(name, [0.5, 0.7], task=task)
    boards = load_results([folder.path]).boards
    palette = Palette(boards)
    assert palette.style(boards[0], "ig") == palette.style(boards[1], "ig")
    assert palette.style(boards[0], "attention") != palette.style(boards[1], "lime")


def test_curves_are_means_over_the_same_examples_and_steps():
    rows = [
        *(("a", example, [1, 2], [y, 2 * y]) for example, y in (("x", 1), ("y", 3), ("z", 99))),
        *(("b", example, [1, 2], [0, 1]) for example in "xy"),
        ("b", "z", [1, 3], [99, 99]),
    ]
    columns = ["explainer", "example_id", "curve_x", "curve_y"]
    curves, n = mean_curves(pd.DataFrame(rows, columns=columns))
    assert n == 2
    assert {name: list(y) for name, (_, y) in curves.items()} == {"a": [2, 4], "b": [0, 1]}


def test_heatmaps_show_a_pair_as_written_and_a_split_character_once():
    spans = {
        "segments": np.array([-1, 0, 0, 0, -1, 1, -1]),
        "starts": [0, 0, 3, 3, 0, 0, 0],
        "ends": [0, 2, 4, 4, 0, 3, 0],
    }
    unset = dict.fromkeys(["label", "prediction", "rationale", "truncated", "focus", "statements"])
    example = {"example_id": "1", "text": "Hi 🙂", "text_pair": "Yes", **spans, **unset}
    scores = {"example_id": "1", "explainer": "ig", "scores": np.arange(7.0), "source_scores": None}
    (shown,) = heatmaps(["ig"], pd.DataFrame([scores]), pd.DataFrame([example]))
    assert shown["pieces"] == [("", "Hi"), (" ", "🙂"), ("", ""), ("\n", "Yes")]
    assert shown["maps"] == [["ig", [1, 2, 3, 5]]]
