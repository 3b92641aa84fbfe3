"""What the terminal and the page both show of a set of results."""

import re
from collections.abc import Mapping
from typing import Any

from pertinent.core.display import Summary
from pertinent.core.findings import Finding, ranked

_LONGEST_HEADING = 60


def summary_of(result: Any) -> Summary:
    """The result in short, even if it has no summary of its own."""
    return result.summary() if hasattr(result, "summary") else Summary(type(result).__name__)


def heading_of(result: Any) -> str:
    """The summary's title, without its remarks in brackets or a subject that is too long."""
    title = summary_of(result).title
    return title if len(title) <= _LONGEST_HEADING else re.split(r" of | \(", title)[0]


def findings_of(results: Mapping[str, Any]) -> list[tuple[str, Finding]]:
    """Every finding once, the most severe first, with the first result that has it."""
    homes: dict[tuple[str, str], str] = {}
    found = []
    for name, result in results.items():
        for finding in getattr(result, "findings", ()):
            homes.setdefault((finding.code, finding.message), name)
            found.append(finding)
    return [(homes[finding.code, finding.message], finding) for finding in ranked(found)]
