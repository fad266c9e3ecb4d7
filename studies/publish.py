"""Rebuild each study's report from its committed scores, and the manual's verdicts from those."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from xbench.leaderboard.render.formats import markdown
from xbench.reproduction.folder import StudyFolder
from xbench.reproduction.report import REPORT, write_report
from xbench.reproduction.study import bundled_studies, load_study

START, END = "<!-- `make reproductions` writes from here -->", "<!-- to here. -->"


def publish(root: Path) -> None:
    sections = [_verdicts(root / "studies" / name) for name in bundled_studies()]
    page = root / "docs" / "reproductions.md"
    before, rest = page.read_text("utf-8").split(START)
    text = "\n\n".join([before + START, *sections, END + rest.split(END)[1]])
    page.write_text(text, encoding="utf-8", newline="\n")


def _verdicts(path: Path) -> str:
    study, folder = load_study(path.name, "small"), StudyFolder(path)
    if not (finished := sum(folder.record(part) is not None for part in study.parts())):
        return f"### {study.title}\n\nNo part of it has been run, so there is no verdict."
    table = markdown([replace(write_report(study, folder), title=study.title)])
    return (
        f"{table}\n\nThis rests on {finished} of its {len(study.parts())} parts. "
        f"[The report](../studies/{path.name}/{REPORT}) has every comparison, and the paper's "
        "tables beside ours."
    )


if __name__ == "__main__":
    publish(Path(__file__).parents[1])
