"""Where a study keeps its work. `scores` holds no text, and is all that its report needs."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xbench.files import write_whole
from xbench.reproduction.study import StudyPart


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    def model(self, part: StudyPart, name: str) -> Path:
        return self.path / "work" / part.name / "models" / name

    def store(self, part: StudyPart, run: str) -> Path:
        """Named by the part's key too, so that a changed study never meets earlier rows."""
        return self.path / "work" / part.name / f"{run}-{part.key[:8]}"

    def protocol(self, name: str) -> Path:
        return self.path / "work" / f"{name}.yaml"

    def export(self, part: StudyPart, run: str) -> Path:
        return self.path / "scores" / part.name / run

    def agreement(self, part: StudyPart, run: str) -> Path:
        return self.path / "scores" / part.name / f"{run}-agreement.csv"

    def record(self, part: StudyPart) -> dict[str, Any] | None:
        """That of the finished part. None if it is not finished, or the study has changed since."""
        path = self._record_path(part)
        record = json.loads(path.read_bytes()) if path.is_file() else {}
        return record if record.get("key") == part.key else None

    def finish(self, part: StudyPart, failures: dict[str, str]) -> None:
        """`failures` says, for each model that could not be trained, why."""
        record = {"key": part.key, "failures": failures}
        write_whole(self._record_path(part), json.dumps(record, indent=2) + "\n")

    def _record_path(self, part: StudyPart) -> Path:
        return self.path / "scores" / part.name / "finished.json"
