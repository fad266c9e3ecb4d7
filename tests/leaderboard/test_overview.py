"""The overall answer, which is drawn from several tables."""

import pytest

from xbench.leaderboard import load_results
from xbench.leaderboard.render.answer import overall_answer


@pytest.fixture
def table(folder, rng):
    """Stores one table. Each explainer has a mean, and may have its seconds after it."""

    def store(task, spread=0.03, of_model="accuracy", model="tiny", subsets=None, **means):
        shared = rng.normal(0, 0.1, 400)
        for name, given in ({"random": 0.0} | means).items():
            mean, seconds = given if isinstance(given, tuple) else (given, 0.01)
            noise = shared + rng.normal(0, spread, 400)
            where = {"task": task, "model": model, "seconds": seconds, "subsets": subsets}
            folder.scores(name, mean + noise - noise.mean(), **where)
            folder.scores(name, [1.0] * 400, of_model, metric_role="model", **where)

    return store


def answer(folder):
    review = load_results([folder.path]).review
    return overall_answer(review, review.recommendations())


def picture(folder):
    table = answer(folder).picture
    tasks = [heading.text for heading in table.headings[1:]]
    return tasks, {row[0].text: [cell.text for cell in row[1:]] for row in table.rows}


def test_the_cheapest_that_is_as_good_everywhere_is_advised(folder, table):
    table("a", shap=(0.80, 9.0), attnlrp=(0.79, 0.1), ixg=(0.79, 0.01))
    table("b", shap=(0.60, 9.0), attnlrp=(0.59, 0.2), ixg=(0.30, 0.01))
    advice = answer(folder).advice[0]
    assert advice.headline == "For classifiers, use attnlrp."
    assert advice.grounds[1] == "It takes 100 ms to 200 ms per example."
    assert picture(folder) == (
        ["a", "b"],
        {"shap": ["100% ✓"] * 2, "attnlrp": ["99% ✓", "98% ✓"], "ixg": ["99% ✓", "50% ✗"]},
    )


def test_thin_evidence_and_a_split_verdict_are_not_advice_to_use(folder, table):
    table("a", spread=0.9, ig=(0.80, 1.0), ixg=(0.78, 0.01))
    table("b", spread=0.9, ig=(0.80, 1.0), ixg=(0.78, 0.01))
    advice = answer(folder).advice[0]
    assert advice.headline == "For classifiers, start with ig."
    assert "ixg takes 10 ms per example, and may be as good as the best on" in advice.grounds[2]
    assert "ig has the best mean but no sure lead on" in advice.grounds[0]
    table("c", ig=0.8, ixg=0.4)
    table("d", ig=0.5, ixg=0.8)
    advice = answer(folder).advice[0]
    assert advice.headline.startswith("For classifiers, ig and ixg come closest, but none is")
    assert advice.grounds[1].startswith("ig takes 10 ms to 1.0 s per example")
    assert advice.grounds[1].endswith("clearly behind on d.")


def test_a_leader_of_some_tables_is_named_and_what_mostly_fails_is_not_advised(folder, table):
    table("a", shap=0.9, ig=0.5, ixg=0.2)
    table("b", ig=0.5, ixg=0.2)
    advice = answer(folder).advice[0]
    assert advice.explainers == ["ig"] and "comes closest" in advice.headline
    assert advice.reservations[-1].endswith("not compared on every table: shap on a.")
    assert list(picture(folder)[1]) == ["ig", "ixg", "shap"]
    table("c", lime=0.9, ig=0.5, ixg=0.2)
    advice = answer(folder).advice[0]
    assert advice.headline == "For classifiers, nothing is recommended."
    assert advice.grounds[0].endswith("Leading by mean: shap on a; lime on c; ig on b.")


def test_an_explainer_that_missed_a_table_can_be_advised_but_not_surely(folder, table):
    for task in "ab":
        table(task, shap=(0.9, 2.0), attnlrp=(0.6, 0.1), ixg=(0.2, 0.1), ig=(0.7, 0.3))
    table("c", attnlrp=(0.6, 0.1), ixg=(0.2, 0.1))
    advice = answer(folder).advice[0]
    assert advice.headline == "For classifiers, start with shap."
    assert advice.grounds[0].endswith("; is untested on c.")
    # ig has the better mean, and takes more than a tenth of shap's two seconds.
    assert advice.grounds[2].startswith("In a tenth of that time and without a fit, attnlrp does")
    assert advice.grounds[2].endswith("on c (1 rival); is clearly behind on a and b.")


def test_missing_a_table_is_no_better_than_failing_on_it(folder, table):
    for task in "ab":
        table(task, shap=0.81, ig=0.8)
    table("c", lime=0.9, ig=0.5)
    assert "ig and shap come closest" in answer(folder).advice[0].headline


def test_what_fails_to_beat_the_floor_somewhere_is_never_advised(folder, table):
    table("a", ig=0.8, ixg=0.0)
    table("b", ig=0.0, ixg=0.8)
    assert answer(folder).advice[0].headline == "For classifiers, nothing is recommended."


def test_tied_leaders_are_named_unless_a_control_is_as_good(folder, table):
    table("a", spread=0, ig=0.8, lime=0.8, ixg=0.2)
    table("b", spread=0, ig=0.8, lime=0.8, **{"best-of-random": 0.8})
    advice = answer(folder).advice[0]
    assert advice.headline == "For classifiers, nothing is recommended."
    a, b = sorted(advice.grounds)
    assert a.endswith("(saturated). comprehensiveness cannot tell its leaders apart: ig and lime.")
    assert b.endswith("control not beaten).")


def test_a_flagged_table_speaks_against_an_explainer_and_never_for_one(folder, table):
    table("a", ig=0.4, ixg=0.8)
    table("b", ig=0.8, ixg=0.4, **{"best-of-random": 0.8})
    advice = answer(folder).advice[0]
    assert (
        advice.headline == "For classifiers, ixg comes closest, but does not hold on every table."
    )
    assert advice.reservations[-1] == "b supports no winner (control not beaten)."
    assert picture(folder) == (["b", "a"], {"ixg": ["✗", "100% ✓"], "ig": ["✗", "50% ✗"]})


@pytest.mark.parametrize(
    ("other", "name"), [({"protocol": "eraser"}, "a under eraser"), ({"split": "dev"}, "a (dev)")]
)
def test_a_smaller_table_of_the_same_texts_is_not_hidden_if_it_disagrees(
    folder, table, rng, other, name
):
    table("a", ig=0.8, ixg=0.4)
    for explainer, mean in {"random": 0, "ig": 0.4, "ixg": 0.8, "lime": 0.2}.items():
        folder.scores(explainer, rng.normal(mean, 0.05, 30), task="a", **other)
        folder.scores(explainer, [1.0] * 30, "accuracy", task="a", **other)
    advice = answer(folder).advice[0]
    assert "ig comes closest" in advice.headline and advice.grounds[1].endswith(f"on {name}.")


def test_the_mean_of_a_group_is_no_advice_if_its_leader_fails_on_most_subsets(folder, table):
    # ig has the best mean, 0.6 against 0.4, but each subset has a rival that is far ahead.
    for subset, (ixg, lime) in {"a": (0.8, 0.0), "b": (0.0, 0.8)}.items():
        table(f"group/{subset}", subsets=2, ig=0.6, ixg=ixg, lime=lime)
    advice = answer(folder).advice[0]
    assert advice.headline == "For classifiers, nothing is recommended."
    assert advice.grounds[0].endswith("Leading by mean: ig on group.")
    assert advice.grounds[1] == (
        "ig fails on 2 of the 2 subsets of group. "
        "It is clearly behind a rival on 2 subsets of group."
    )
    assert picture(folder)[1]["ig"] == ["100% ✗"]
    table("group/b", subsets=2, ig=0.6, ixg=0.0, lime=0.3)
    assert "ig comes closest" in answer(folder).advice[0].headline


def test_a_filter_never_makes_advice_surer_or_mixes_models(folder, table):
    table("a", ig=0.8, ixg=0.4, lime=0.2)
    table("b", model="other", ig=0.8, ixg=0.4, lime=0.2)

    def headlines(**names):
        review = load_results([folder.path], names=names).review
        return [
            one.headline for one in overall_answer(review, review.recommendations()).advice[:-1]
        ]

    assert headlines(explainer=["ixg", "random"]) == ["For classifiers, nothing is recommended."]
    assert headlines(explainer=["ixg", "lime", "random"]) == ["For classifiers, start with ixg."]
    assert headlines(metric=["comprehensiveness"]) == ["For tiny, use ig.", "For other, use ig."]


def test_shared_texts_count_once_and_illustrations_and_changed_models_never(folder, table):
    table("sst2", ig=0.8, ixg=0.4, lime=0.2)
    table("sst2", model="tiny+bcos", ig=0.4, ixg=0.8)
    table("sst", ig=0.4, ixg=0.8)
    table("demo", ig=0.4, ixg=0.8)
    table("sst/mine.csv", ig=0.8, ixg=0.4)
    assert picture(folder)[0] == ["sst2", "sst/mine.csv"]
    assert "comprehensiveness (2 tasks)" in load_results([folder.path]).render("md")


def test_each_kind_of_model_has_its_own_answer_and_markdown_opens_with_it(folder, table):
    table("a", ig=0.8, ixg=0.4)
    table("b", of_model="context_gain", ig=0.4, ixg=0.8, lime=0.1)
    text = load_results([folder.path]).render("md")
    assert "- For classifiers, use ig." in text and "- For generated answers, use ixg." in text
    assert "- No metric here has been checked against a known truth." in text
    titles = [line[4:].split(" (")[0] for line in text.splitlines() if line.startswith("### ")]
    assert titles[:4] == ["What to use", "All explainers across the tasks", "b", "a"]


def test_a_rival_that_holds_on_as_many_tables_is_named(folder, table):
    table("a", ig=0.8, lime=0.4, ixg=0.3)
    table("b", ig=0.5, lime=0.8, ixg=0.3)
    advice = answer(folder).advice[0]
    assert "ig and lime come closest, but none is shown to hold on every table" in advice.headline
    assert advice.explainers == ["ig", "lime"]


def test_kinds_past_the_third_follow_the_metrics_and_are_never_lost(folder, table):
    for kind in ("classifier", "prompted", "token", "multi-label"):
        table(kind, ig=0.8, ixg=0.4)
        folder.scores("ig", [1.0] * 50, "accuracy", task=kind, model_kind=kind)
    found, results = answer(folder), load_results([folder.path])
    (last,) = found.further
    assert len(found.advice) == 4
    assert all(last.headline in results.render(format) for format in ("md", "html"))


def test_a_kind_that_also_has_an_accuracy_does_not_count_as_a_classifier(folder, table):
    table("a", ig=0.8, ixg=0.4)
    table("b", ig=0.4, ixg=0.8)
    folder.scores("ixg", [1.0] * 50, "accuracy", task="b", model_kind="token")
    headlines = [one.headline for one in answer(folder).advice]
    assert {"For classifiers, use ig.", "For token classifiers, use ixg."} <= {*headlines}


def test_it_says_which_metrics_the_truth_supports(folder, table, rng):
    means = {"ig": 0.9, "lime": 0.6, "ixg": 0.3}
    table("a", **means)
    for name, mean in means.items():
        where = {"task": "a+token", "model": "tiny+token-seed0"}
        folder.scores(name, rng.normal(mean, 0.05, 50), **where)
        folder.scores(name, rng.normal(mean, 0.05, 50), "sufficiency", **where)
        folder.scores(name, rng.normal(mean, 0.05, 50), "found", metric_role="truth", **where)
    assert picture(folder)[0] == ["a"]  # The planted copy has the same texts, and is another model.
    assert not answer(folder).advice[0].doubts
    assert answer(folder).advice[-1].grounds == [
        "On a with tiny, the known truth supports comprehensiveness (tau 1.00 [1.00, 1.00]), and "
        "contradicts sufficiency (tau -1.00 [-1.00, -1.00])."
    ]


def test_advice_by_a_metric_that_the_truth_contradicts_says_so(folder, table, rng):
    table("a", ig=0.9, lime=0.6, ixg=0.3)
    for name, mean in {"ig": 0.9, "lime": 0.6, "ixg": 0.3}.items():
        where = {"task": "a+token", "model": "tiny+token-seed0"}
        folder.scores(name, rng.normal(mean, 0.05, 50), **where)
        folder.scores(name, rng.normal(-mean, 0.05, 50), "found", metric_role="truth", **where)
    doubt = (
        "Checks on {} against a known truth, such as a planted shortcut, do not {}support "
        "comprehensiveness well."
    )
    assert answer(folder).advice[0].doubts == [doubt.format("a", "")]

    for name, mean in {"ig": 0.9, "lime": 0.6, "ixg": 0.3}.items():
        folder.scores(name, rng.normal(-mean, 0.05, 50), "kept", **where)
    assert not answer(folder).advice[0].doubts[1:]  # No table that counts has it yet.
    for name, mean in {"random": 0.0, "ig": 0.3, "lime": 0.6, "ixg": 0.9}.items():
        folder.scores(name, rng.normal(mean, 0.05, 400), "kept", task="a")
    results = load_results([folder.path])
    assert all("By kept, which they support, use ixg." in results.render(f) for f in ("md", "html"))

    for name, mean in {"ig": 0.9, "lime": 0.6, "ixg": 0.3}.items():
        where = {"task": "b+token", "model": "tiny+token-seed0"}
        folder.scores(name, rng.normal(mean, 0.05, 50), **where)
        folder.scores(name, rng.normal(mean, 0.05, 50), "found", metric_role="truth", **where)
    assert answer(folder).advice[0].doubts[0] == doubt.format("a and b", "all ")


@pytest.mark.parametrize(
    ("planted", "counts"),
    [("tiny+token-seed0", True), ("renamed", True), ("other+token-seed0", False)],
)
def test_the_verdict_by_a_sounder_metric_has_its_own_reservations(
    folder, table, rng, planted, counts
):
    table("a", ig=0.9, lime=0.6, ixg=0.3)
    for name, mean in {"ig": 0.3, "lime": 0.6, "ixg": 0.9}.items():
        where = {"task": "a+token", "model": planted}
        folder.scores(name, rng.normal(-mean, 0.05, 50), **where)
        folder.scores(name, rng.normal(mean, 0.05, 50), "kept", **where)
        folder.scores(name, rng.normal(mean, 0.05, 50), "found", metric_role="truth", **where)
    for name, mean in {"random": 0.0, "ig": 0.3, "ixg": 0.6}.items():
        folder.scores(name, rng.normal(mean, 0.05, 400), "kept", task="a")
    folder.scores("lime", rng.normal(0.9, 0.05, 400), "kept", task="a", selected_on="validation")
    assert answer(folder).advice[0].doubts[1:] == [
        "By kept, which they support, use lime.",
        "lime is tuned on kept.",
        *["But at finding the shortcuts, lime is clearly behind a rival on a+token."] * counts,
    ]


def test_a_table_without_a_winner_counts_for_the_cost_and_names_its_own_metric(folder, table, rng):
    table("a", ig=(0.8, 1.0), ixg=0.4)
    for name in ("random", "ig", "ixg"):
        folder.scores(name, rng.normal(0, 0.05, 50), "kept", task="b", seconds=9.0)
        folder.scores(name, [1.0] * 50, "accuracy", task="b", metric_role="model", seconds=9.0)
    advice = answer(folder).advice[0]
    assert "It takes 1.0 s to 9.0 s per example." in advice.grounds
    assert advice.reservations[-1].startswith("b supports no winner by kept (")


def test_level_explainers_are_listed_by_name_and_treated_alike(folder, table, rng):
    table("a", lime=0.8, ig=0.3)
    table("b", lime=0.7, ig=0.8)  # lime has the better mean share.
    for name, mean in {"random": 0.0, "ig": 0.3, "lime": 0.9}.items():
        folder.scores(name, rng.normal(mean, 0.05, 400), "kept", task="a")
        folder.scores(name, rng.normal(mean, 0.05, 400), "kept", task="b")
    advice = answer(folder).advice[0]
    assert advice.headline.startswith("For classifiers, ig and lime come closest")
    assert [one.split(" takes ")[0] for one in advice.grounds[1:]] == ["ig", "lime"]
    disagreement = "Other metrics disagree: a rival is clearly ahead of ig on 2 of its 2 tables."
    assert disagreement in advice.reservations


@pytest.mark.parametrize(
    ("mean", "how"),
    [(0.4, "clearly behind a rival"), (-0.1, "not clearly above a floor or a control (random)")],
)
def test_it_says_how_an_explainer_fails(folder, table, rng, mean, how):
    table("a", ig=0.8, ixg=0.4)
    for name, own in {"random": 0, "ig": mean, "ixg": 0.8}.items():
        folder.scores(name, rng.normal(own, 0.05, 30), task="a", split="dev")
        folder.scores(name, [1.0] * 30, "accuracy", task="a", split="dev")
    assert answer(folder).advice[0].grounds[1] == f"It is {how} on a (dev)."


def test_a_failure_by_the_advices_metric_counts_on_a_table_that_goes_by_another(folder, rng):
    def store(split, n, metric, **means):
        for name, mean in means.items():
            folder.scores(name, rng.normal(mean, 0.05, n), metric, split=split)

    store("test", 400, "kept", random=0.0, ig=0.9, lime=0.5)
    store("dev", 50, "comprehensiveness", random=0.0, ig=0.9, lime=0.5)
    assert answer(folder).advice[0].headline == "For tiny, use ig."
    store("dev", 50, "kept", random=0.0, ig=0.5, lime=0.9)
    advice = answer(folder).advice[0]
    assert "ig comes closest" in advice.headline and advice.grounds[1].endswith("on toy (dev).")
