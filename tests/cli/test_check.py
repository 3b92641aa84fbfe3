import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

import pertinent as pt
from pertinent.cli import main

DATA = pt.Measurement([5.0, 7.0, 4.0], np.eye(3) + 0.5, bins=[0, 1, 2, 3])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.csv").write_text("x,y,error\n1,500,40\n2,600,40\n")
    (tmp_path / "cov.csv").write_text("2.0,0\n0,2.0\n")
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_it_lists_and_audits():
    result = run("check", "d.csv")
    assert (
        result.exit_code == 0
        and "error  2 numbers" in result.output
        and "nothing wrong" in result.output
    )
    result = run("check", "d.csv", "values=2", "covariance=cov.csv")
    assert result.exit_code == 3 and "error_scale" in result.output
    assert run("check", "d.csv", "covariance=cov.csv", "covariance_scale=800").exit_code == 0
    assert (
        run("check", "d.csv", "covariance=cov.csv", "covariance_scale=1600", "--strict").exit_code
        == 3
    )


def test_an_analysis_file_is_checked_and_exports(folder):
    text = '[data]\nfile = "d.csv"\nbins = {low = 0, high = 4, count = 2}\n'
    text += '[write]\nfile = "hep.zip"\n'
    (folder / "a.toml").write_text(text)
    assert "x 2 to 4" in run("check", "a.toml").output
    assert run("run", "a.toml", "--no-report").exit_code == 0
    assert pt.read("out/hep.zip").errors.tolist() == [40, 40]
    assert "d.csv" in str(pt.read("out/result.json")["provenance"])
    (folder / "a.toml").write_text(text.replace("file", "fiel", 1))
    assert "Did you mean 'file'" in run("check", "a.toml").output


def whole(name, folder):
    if name.endswith("npz"):
        np.savez(name, values=DATA.values, errors=DATA.errors)
    elif name.endswith("xlsx"):
        book = openpyxl.Workbook()
        book.active.append([1, 2, 3])
        book.save(name)
    elif name.endswith("yaml"):
        pt.write(DATA, "s")
        return (folder / "s/data.yaml").read_bytes()
    else:
        pt.write(DATA, name)
    return (folder / name).read_bytes()


@pytest.mark.parametrize("ending", ["root", "zip", "tar.gz", "json", "npz", "xlsx", "yaml", "csv"])
@pytest.mark.parametrize("damage", ["empty", "truncated", "text", "binary"])
def test_a_damaged_file_gives_one_line(folder, ending, damage):
    name = f"f.{ending}"
    content = whole(name, folder)
    damaged = {
        "empty": b"",
        "truncated": content[: len(content) * 4 // 5],
        "text": b"<html><body>404: Not Found</body></html>\n",
        "binary": np.random.default_rng(0).bytes(3000),
    }
    (folder / name).write_bytes(damaged[damage])
    result = run("check", name)
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and name in result.stderr


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("x,y,error\n1,5,1\n2,,1\n", 1),
        ("x,y,error\n1,5,1\n2,inf,1\n", 1),
        ("The MIT licence\nCopyright (c) 2025 by its authors\n", 1),
        ("4\n1 5\n2 3 6\n", 0),
        ("x,y\n1,5\n2,6\n", 0),
    ],
)
def test_a_file_that_only_needs_keys_is_no_failure(folder, text, status):
    (folder / "d.csv").write_text(text)
    assert run("check", "d.csv").exit_code == status


def test_a_folder_is_listed(folder):
    pt.write(DATA, "a.root")
    result = run("check", "a.root:data_sources")
    assert result.exit_code == 0 and "data_sources/covariance_total" in result.output
    assert "'d.csv'" in run("check", ".").output
    with pytest.raises(pt.InputError, match="path second"):
        pt.write("a.json", DATA)


def test_the_audit_reaches_the_results(folder):
    text = '[data]\nfile = "d.csv"\ncovariance = "cov.csv"\naudit = true\nbins = [0, 1, 2]\n'
    (folder / "a.toml").write_text(text + "rebin = {low = 0, high = 2, count = 2}\n")
    assert run("run", "a.toml", "--no-report").exit_code == 0
    (folder / "a.toml").write_text(text)
    assert "error_scale" in run("run", "a.toml", "--no-report").output
