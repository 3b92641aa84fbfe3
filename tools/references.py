"""Gather the "Findings" and "Limits" tables of the manual's pages into two reference pages."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PREAMBLES = {
    "Findings": """\
A finding is something that the reader of a result must know. Every result has `.findings`; the
command prints them, and the report puts them first. Each has a stable `.code`, a `.severity`, a
`.message` that names the cause and the remedy, and its `.numbers`.

| severity | what to do |
|---|---|
| `error` | Do not use the numbers. |
| `warning` | Look before you use them. `pertinent run --strict` exits with status 3 on this or an error. |
| `info` | Nothing; it says what was done. |
""",
    "Limits": """\
What Pertinent does not do, and the sizes past which it refuses.
""",
}


def gathered(heading: str) -> str:
    """The reference page for the sections that have this heading."""
    note = "<!-- Written by `make docs` from the pages that it links to. Edit those. -->"
    parts = [f"# {heading}\n\n{note}\n\n{PREAMBLES[heading]}"]
    for page in sorted(DOCS.glob("*.md")):
        text = page.read_text(encoding="utf-8")
        section = re.search(rf"^## {heading}\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)
        if section:
            title = text.splitlines()[0].removeprefix("# ")
            body = section[1].strip().replace("](#", f"]({page.name}#")
            parts.append(f"## [{title}]({page.name})\n\n{body}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    for name in PREAMBLES:
        (DOCS / f"{name.lower()}.md").write_text(gathered(name), encoding="utf-8")
