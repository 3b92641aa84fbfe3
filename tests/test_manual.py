"""The manual covers the product, and its links lead somewhere."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import pertinent as pt
from pertinent.analysis.frame import kinds
from pertinent.cli import main
from tools import references

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def finding_codes():
    """The words that stand first in a call whose second argument is a severity, or of `Finding`."""
    for file in (ROOT / "src").rglob("*.py"):
        for call in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(call, ast.Call) and call.args:
                second = getattr(call.args[1:] and call.args[1], "value", None)
                severe = isinstance(second, str) and second in ("error", "warning", "info")
                if severe or getattr(call.func, "id", "") == "Finding":
                    code = call.args[0]
                    for option in (
                        (code.body, code.orelse) if isinstance(code, ast.IfExp) else [code]
                    ):
                        if isinstance(option, ast.Constant):
                            yield option.value


def test_every_finding_is_documented():
    codes = set(finding_codes())
    assert {"negative_eigenvalue", "no_simulation_statistics"} <= codes
    assert codes - set(re.findall(r"`([\w.-]+)`", references.gathered("Findings"))) == set()


@pytest.mark.parametrize("name", references.PREAMBLES)
def test_references_are_gathered_from_the_present_pages(name):
    assert read(f"docs/{name.lower()}.md") == references.gathered(name), "run `make docs`"


def test_every_table_model_and_verb_is_in_the_reference():
    page = read("docs/analysis-file.md")
    assert [kind for kind in kinds("steps") if f"`[{kind}]`" not in page] == []
    assert [kind for kind in kinds("models") if f'"{kind}"' not in page] == []
    assert [v for v in main.list_commands(None) if f"pertinent {v}" not in page] == []


def test_every_plot_is_listed():
    assert [name for name in dir(pt.plot) if f"`{name}`" not in read("docs/reports.md")] == []


def test_every_page_is_in_the_index():
    index = read("docs/index.md")
    assert [p.name for p in PAGES[2:] if p.name != "index.md" and f"({p.name}" not in index] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("module", ["", "mitigation", "neutron", "plot", "ssr", "unfolding"])
def test_every_public_name_has_a_docstring(module):
    home = getattr(pt, module) if module else pt
    things = {name: getattr(home, name) for name in home.__all__}
    own = {n: t for n, t in things.items() if callable(t) or inspect.ismodule(t)}
    assert own
    # A dataclass without a docstring is given its signature as one.
    assert [n for n, t in own.items() if not t.__doc__ or t.__doc__.startswith(f"{n}(")] == []
