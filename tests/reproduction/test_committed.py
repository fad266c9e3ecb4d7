"""The studies' committed scores, and what is generated from them."""

import runpy
import shutil
from pathlib import Path

import pytest

from xbench.reproduction.folder import StudyFolder
from xbench.reproduction.study import bundled_studies, load_study

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_scores_rebuild_the_reports_and_the_manuals_verdicts(tmp_path):
    made = shutil.ignore_patterns("work", "report.md", "*.svg")
    for name in ("studies", "docs"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=made)
    runpy.run_path(str(ROOT / "studies" / "publish.py"))["publish"](tmp_path)
    for path in [ROOT / "docs" / "reproductions.md", *ROOT.glob("studies/*/report.md")]:
        rebuilt = tmp_path / path.relative_to(ROOT)
        assert rebuilt.read_bytes() == path.read_bytes(), "Run: make reproductions"


@pytest.mark.parametrize("name", bundled_studies())
def test_no_committed_part_is_of_an_earlier_form_of_its_study(name):
    folder = StudyFolder(ROOT / "studies" / name)
    current = {part.name for part in load_study(name, "small").parts() if folder.record(part)}
    assert {path.name for path in folder.path.glob("scores/*")} == current
