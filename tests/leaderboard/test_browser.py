"""The HTML report, used in a real browser as a reader would."""

import csv
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from xbench.leaderboard import load_results

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script><img/src=x>$\\oops$"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=offline)


@pytest.fixture
def page(browser, folder, tmp_path, rng):
    """On toy, ig has 0.2 more comprehensiveness than lime, and 0.1 more sufficiency."""
    tokens = [["[CLS]", "good", MARKUP, "[SEP]"], ["[CLS]", "cold", "soup", "[SEP]"]]
    for name, scores in (("ig", [0.0, 4.0, -1.0, 0.0]), (MARKUP, [0.0, 1.0, 0.5, 0.0])):
        folder.attributions(name, [scores] * 2, tokens, rationale=["good"], task="texts")
    noise = rng.normal(0, 0.1, 30)
    noise -= noise.mean()
    fillers = {f"filler-{index}": (0.1, 0.7) for index in range(20)}
    for name, means in (
        {"ig": (0.8, 0.2), "lime": (0.6, 0.1), "random": (0, 0.9)} | fillers
    ).items():
        for metric, mean in zip(["comprehensiveness", "sufficiency"], means, strict=True):
            folder.scores(name, mean + noise, metric)
    path = tmp_path / "report.html"
    path.write_text(load_results([folder.path]).render("html"), "utf-8")
    page, errors = browser.new_page(viewport={"width": 375, "height": 600}), []
    page.on("pageerror", errors.append)
    page.goto(path.as_uri())
    yield page
    assert errors == []
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator("img").count() == 0


def table_of(page, task):
    return page.locator(f".section[data-task={task}]")


def tick(section, *names):
    for name in names:
        section.get_by_role("checkbox", name=name, exact=True).check()


def test_sentences_plots_and_differences_follow_the_metric_and_the_address(page):
    toy = table_of(page, "toy")
    tick(toy, "ig", "lime")
    expect(toy.locator(".differences td").first).to_have_text("0.200")
    expect(toy.locator(".lead:visible")).to_contain_text("the best explainer is ig")
    page.locator("#filters").get_by_label("Metric").select_option("sufficiency")
    page.reload()
    expect(page.locator("#filters").get_by_label("Metric")).to_have_value("sufficiency")
    expect(toy.locator(".lead:visible")).to_contain_text(
        "On sufficiency, the best explainer is lime"
    )
    expect(toy.locator("figcaption:visible")).to_contain_text("sufficiency against cost")
    expect(toy.locator(".differences tbody tr")).to_have_text(
        "lime less ig-0.100[-0.100, -0.100]lime is better"
    )
    assert "comprehensiveness" not in "".join(toy.locator(".note:visible").all_inner_texts())
    page.locator("#filters").get_by_label("Task").select_option("texts")
    expect(page.locator("#nothing")).to_be_visible()
    page.go_back()
    page.go_back()
    expect(toy.locator(".differences td").first).to_have_text("0.200")


def test_a_phone_shows_the_headlines_first(page):
    headlines = page.locator(".answer:visible .headlines")
    box = headlines.bounding_box()
    assert box["y"] + box["height"] < 600 and headlines.inner_text() == "For tiny, use ig."


def test_sorting_and_browsing_keep_text_as_text(page):
    texts = table_of(page, "texts")
    rows = texts.locator("tbody th")
    for _ in range(2):
        texts.get_by_role("button", name="comprehensiveness").click()
    expect(texts.locator(".browser .against").first).to_have_text(MARKUP)
    texts.get_by_role("button", name="Next").click()
    tick(texts, "ig")
    page.reload()
    expect(rows).to_have_text([MARKUP, "ig"])
    expect(texts.locator(".browser dt")).to_have_text(["the task's rationale", "ig"])
    expect(texts.locator(".browser dd").last).to_have_text("cold soup")


def test_a_stale_link_says_what_is_gone(page):
    page.goto(page.url + "#task=gone&metric=sufficiency")
    expect(page.locator("#unknown")).to_contain_text('no task "gone"')
    expect(table_of(page, "toy").locator(".lead:visible")).to_contain_text("On sufficiency")


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text("utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_downloaded_latex_compiles(page, tmp_path):
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    text = "\n".join([start, downloaded(page, "LaTeX"), r"\end{document}"])
    (tmp_path / "view.tex").write_text(text, "utf-8")
    latex = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "view"]
    done = subprocess.run(latex, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:]


def test_the_view_downloads_with_its_floor(page):
    assert r"\textless{}/script" in downloaded(page, "LaTeX")
    page.goto(page.url + "#task=toy&metric=sufficiency&explainer=ig")
    rows = list(csv.DictReader(downloaded(page, "CSV").splitlines()))
    assert [(row["explainer"], row["metric"]) for row in rows] == [
        ("ig", "sufficiency"),
        ("random", "sufficiency"),
    ]
    assert float(rows[1]["mean"]) - float(rows[0]["mean"]) == pytest.approx(0.7)
    body = downloaded(page, "LaTeX").split("\\midrule\n")[1].split("\n\\bottomrule")[0]
    assert [line.split(" & ")[0] for line in body.splitlines()] == ["ig", "random (floor)"]


def test_plots_answer_the_keyboard_and_headings_never_hide_the_focus(page):
    toy = table_of(page, "toy")
    toy.get_by_role("img", name="lime:").focus()
    expect(toy.locator(".readout:visible")).to_contain_text("lime: 0.600")
    expect(toy.locator("figure:visible g[data-explainer=ig]").first).to_have_class("faint")
    boxes = toy.get_by_role("checkbox")
    boxes.last.focus()
    heading, frame = (toy.locator(one).first.bounding_box() for one in ("thead th", ".scroll"))
    assert heading["y"] == pytest.approx(frame["y"], abs=1)
    is_on_top = """() => {
        const { x, y, width, height } = document.activeElement.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height / 2) === document.activeElement;
    }"""
    for _ in range(boxes.count() - 1):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(is_on_top)
