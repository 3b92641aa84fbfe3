"""Write the parts of the manual that are gathered: the findings, the limits and the plots."""

import inspect
import re
from pathlib import Path

from pertinent import plot

DOCS = Path(__file__).resolve().parents[1] / "docs"
PREAMBLES = {
    "Findings": """\
A finding is something that the reader of a result must know. Every result has `.findings`; the
command prints them, and the report puts them first. Each has a stable `.code`, a `.severity`, a
`.message` that names the cause and the remedy, and its `.numbers`.

| Severity | What to do |
|---|---|
| `error` | Do not use the numbers. |
| `warning` | Look before you use them. |
| `info` | Nothing; it says what was done. |

`pertinent run --strict` exits with status 3 on a warning or an error.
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


def with_plots(page: str) -> str:
    """The page with its table of plots made afresh, from the first sentence of each docstring."""
    rows = ["| Function | Draws |", "|---|---|"]
    for name in dir(plot):
        function = getattr(plot, name)
        takes = inspect.signature(function).parameters.values()
        needed = ", ".join(p.name for p in takes if p.kind is p.POSITIONAL_OR_KEYWORD)
        sentence = re.split(r"(?<=\.) ", " ".join(function.__doc__.split()))[0].removesuffix(".")
        rows.append(f"| `{name}({needed})` | {sentence} |")
    table = "\n".join(["", *rows, "", ""])
    between = r"(?<=from the docstrings -->\n).*?(?=<!-- end of plots)"
    return re.sub(between, lambda _: table, page, flags=re.DOTALL)


def pages() -> dict[Path, str]:
    """What each page that is gathered, wholly or in part, should hold."""
    reports = DOCS / "reports.md"
    whole = {DOCS / f"{heading.lower()}.md": gathered(heading) for heading in PREAMBLES}
    return whole | {reports: with_plots(reports.read_text(encoding="utf-8"))}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
