"""The manual covers the product, and its links lead somewhere."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

import pertinent as pt
from pertinent.analysis import examples
from pertinent.analysis.context import Settings
from pertinent.analysis.document import parse
from pertinent.analysis.frame import Step, keys, kinds, spec_class
from pertinent.analysis.running import run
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


def test_what_is_gathered_is_up_to_date():
    stale = [path.name for path, text in references.pages().items() if read(path) != text]
    assert stale == [], "run `make docs`"


def test_every_table_model_and_verb_is_in_the_reference():
    page = read("docs/analysis-file.md")
    assert [kind for kind in kinds("steps") if f"`[{kind}]`" not in page] == []
    assert [kind for kind in kinds("models") if f'"{kind}"' not in page] == []
    assert [v for v in main.list_commands(None) if f"pertinent {v}" not in page] == []


@pytest.mark.parametrize("kind", kinds("steps"))
def test_every_key_stands_on_the_page_to_which_the_reference_sends_its_reader(kind):
    row = re.search(rf"^\| `\[{kind}\]`.*\]\((.*)#", read("docs/analysis-file.md"), re.MULTILINE)
    page = read(f"docs/{row[1] or 'analysis-file.md'}")
    code = " ".join(re.findall(r"```.*?```|`[^`]*`", page, re.DOTALL))
    declared = set(keys(spec_class("steps", kind, Step))) - {"name"}
    assert declared - set(re.findall(r"\w+", code)) == set()


def analyses(page):
    return re.findall(r"^```toml\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if analyses(p)], ids=lambda page: page.name)
def test_analysis_files_in_the_manual_are_valid(page):
    for text in analyses(page):
        assert parse(tomllib.loads(text), text).entries


def test_the_first_analysis_file_runs_on_the_demos_data(tmp_path):
    examples.write("demo", tmp_path)
    text = analyses("docs/analysis-file.md")[0]
    results = run(parse(tomllib.loads(text), text), Settings(tmp_path)).results
    assert results["fit.derived"].measurement.values == pytest.approx([0.7], abs=0.02)


def test_every_plot_is_listed():
    assert [name for name in dir(pt.plot) if f"`{name}(" not in read("docs/reports.md")] == []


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
