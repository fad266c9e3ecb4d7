"""The outcome of a check, for people and for CI systems."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Literal
from xml.etree import ElementTree

from xbench.leaderboard.names import APART, MODEL, board_title
from xbench.leaderboard.render.formats import as_json, markdown_text
from xbench.leaderboard.render.terminal import one_line

CheckStatus = Literal[
    "passed", "regressed", "differs", "missing", "undefined", "not comparable", "below floor"
]


@dataclass(frozen=True)
class ScoreChange:
    example_id: str
    seed: int
    before: float
    after: float

    def __str__(self) -> str:
        return f"example {self.example_id}, seed {self.seed}: {self.before:.4f} → {self.after:.4f}"


@dataclass(frozen=True)
class Finding:
    """One explainer's score on one metric, held against the baseline or against a floor."""

    task: str
    split: str
    model: str
    protocol: str
    explainer: str
    metric: str
    status: CheckStatus
    message: str
    moved_most: list[ScoreChange] = field(default_factory=list)
    metric_role: str | None = None

    @property
    def board(self) -> str:
        return board_title(self.task, self.split, self.model, self.protocol) if self.task else ""

    @property
    def name(self) -> str:
        if self.explainer and self.metric_role in APART:  # The explainer is not to blame.
            whose = " of the model" * (self.metric_role == MODEL)
            return f"{self.metric}{whose} (stored with {self.explainer})"
        return f"{self.metric} of {self.explainer}" if self.explainer else self.metric

    def __str__(self) -> str:
        return f"{self.status.upper()} {self.name}: {self.message}"


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    notes: list[str]

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status != "passed"]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def headline(self) -> str:
        if self.passed:
            return f"Passed: {len(self.findings)} of {len(self.findings)} checks."
        return f"Failed: {len(self.failures)} of {len(self.findings)} checks."

    def text(self) -> str:
        lines = []
        for board, findings in self._failures_by_board().items():
            lines.append(board)
            for finding in findings:
                lines += [f"  {finding}", *(f"      {move}" for move in finding.moved_most)]
        return "\n".join(map(one_line, [*filter(None, lines), self.headline]))

    def markdown(self) -> str:
        lines = ["## xbench check", "", f"**{self.headline}**"]
        for board, findings in self._failures_by_board().items():
            lines += ["", f"### {markdown_text(board or 'Floors')}", ""]
            for finding in findings:
                lines.append(f"- {markdown_text(str(finding))}")
                lines += [f"  - {markdown_text(str(move))}" for move in finding.moved_most]
        return "\n".join([*lines, *(f"\n{markdown_text(note)}" for note in self.notes)])

    def junit(self) -> str:
        counts = {"tests": str(len(self.findings)), "failures": str(len(self.failures))}
        root = ElementTree.Element("testsuites", counts)
        suite = ElementTree.SubElement(root, "testsuite", counts, name="xbench check")
        for finding in self.findings:
            names = {"classname": _xml(finding.board or "floors"), "name": _xml(finding.name)}
            case = ElementTree.SubElement(suite, "testcase", names)
            if finding.status != "passed":
                details = {"type": finding.status, "message": _xml(finding.message)}
                failure = ElementTree.SubElement(case, "failure", details)
                failure.text = "\n".join(_xml(str(move)) for move in finding.moved_most)
        ElementTree.indent(root)
        return ElementTree.tostring(root, "utf-8", xml_declaration=True).decode()

    def json(self) -> str:
        return as_json([asdict(finding) for finding in self.findings])

    def _failures_by_board(self) -> dict[str, list[Finding]]:
        """A score of the model fails under every explainer alike, and is listed once."""
        alike: dict[tuple[str, ...], list[Finding]] = {}
        for one in self.failures:
            whose = "" if one.metric_role in APART else one.explainer
            alike.setdefault((one.board, whose, one.metric, one.message), []).append(one)
        boards: dict[str, list[Finding]] = {}
        for (board, *_), own in alike.items():
            explainers = ", ".join(dict.fromkeys(one.explainer for one in own))
            boards.setdefault(board, []).append(replace(own[0], explainer=explainers))
        return boards


def _xml(text: str) -> str:
    """XML cannot hold control characters or these two, even escaped."""
    return one_line(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
