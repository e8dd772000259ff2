"""What is wrong with a project, and where."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, order=True)
class Finding:
    file: str  # relative to the project's root, with forward slashes
    line: int  # counted from 1
    rule: str
    message: str
    remedy: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        warning = "warning: " if self.severity == "warning" else ""
        return f"{self.file}:{self.line}: {self.rule}: {warning}{self.message} {self.remedy}"
