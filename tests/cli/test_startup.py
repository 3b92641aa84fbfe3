"""Nothing heavy is imported unless it is used."""

import os
import subprocess
import sys

import pytest

HEAVY = {"numba", "matplotlib", "uproot", "yaml", "rich", "scipy.stats", "scipy.optimize", "jinja2"}


def loaded(code, folder):
    program = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def command(*words):
    return f"from pertinent.cli import main\nmain({list(words)}, standalone_mode=False)"


@pytest.mark.parametrize(
    ("code", "also_absent"),
    [
        (command("--help"), {"numpy", "pydantic"}),
        (command("fit", "line.csv", "a + b * x"), set()),
        (command("check", "line.csv"), set()),
        (
            "import pertinent as pt\npt.fit(pt.Measurement([1, 2], 0.1), 'mu')",
            {"click", "pydantic"},
        ),
    ],
    ids=["help", "fit", "check", "python"],
)
def test_no_heavy_imports(tmp_path, code, also_absent):
    (tmp_path / "line.csv").write_text("x,y,error\n1,2,0.1\n2,3,0.1\n3,4.1,0.1\n")
    assert loaded(code, tmp_path) & (HEAVY | also_absent) == set()


@pytest.mark.parametrize("first", ["import pertinent.report.blocks", "pt.report"])
def test_report_is_a_function_and_a_package_in_any_order(tmp_path, first):
    code = f"import pertinent as pt\n{first}\nimport pertinent.report.blocks\n"
    code += "assert callable(pt.report) and pertinent.report.blocks.Text"
    assert "matplotlib" not in loaded(code, tmp_path)


def test_a_terminal_without_greek_letters_still_gets_its_result(tmp_path):
    (tmp_path / "one.csv").write_text("y,error\n3,0.2\n")
    line = [sys.executable, "-m", "pertinent", "fit", tmp_path / "one.csv", "mu"]
    printed = subprocess.check_output(line, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "3.00 ± 0.20" in printed.decode("cp1252")
