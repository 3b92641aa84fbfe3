"""What a result has to tell its reader."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from pertinent.core.records import Record

Severity: TypeAlias = Literal["error", "warning", "info"]
_ORDER = {"error": 0, "warning": 1, "info": 2}


@dataclass(frozen=True)
class Finding(Record):
    """Something that a reader must know about a result.

    `code` is stable, for programs. `message` names the cause and the remedy. The severity is
    ``"error"`` (do not use the numbers), ``"warning"`` (look before you use them) or ``"info"``.
    """

    code: str
    severity: Severity
    message: str
    numbers: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.severity} [{self.code}]: {self.message}"


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings without repeats, the most severe first."""
    distinct = {(finding.code, finding.message): finding for finding in findings}
    return tuple(sorted(distinct.values(), key=lambda finding: _ORDER[finding.severity]))
