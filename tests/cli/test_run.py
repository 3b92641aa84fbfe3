"""``pertinent run``: its outputs, and what it says of mistakes."""

import hashlib
from pathlib import Path

import pytest

import pertinent as pt

PEELLE = """
[data]
file = "two.csv"
sources.stat = { errors = 0.1, relative = true }
sources.norm = { shifts = 0.2, relative = true }
"""
FIT = PEELLE + '[fit]\nmodel = "mu"\n'


@pytest.fixture
def run(cli):
    Path("two.csv").write_text("x,value\n1,1.0\n2,1.5\n")

    def running(text, *options, encoding="utf-8"):
        Path("analysis.toml").write_text(text, encoding=encoding, newline="")
        return cli("run", "analysis.toml", "-o", "out", "--no-report", *options)

    return running


def test_prints_a_summary_and_stores_results_with_their_origin(run):
    done = run("seed = 7\n" + FIT)
    assert done.exit_code == 0
    assert "1.25 ± 0.27" in done.stdout
    stored = pt.read("out/result.json")
    assert stored["fit"].errors["mu"] == pytest.approx(0.265, abs=5e-4)
    origin = stored["provenance"]
    assert origin["inputs"] == {"two.csv": hashlib.sha256(Path("two.csv").read_bytes()).hexdigest()}
    assert (origin["seed"], origin["versions"]["pertinent"]) == (7, pt.__version__)


def test_a_file_saved_by_notepad_is_read_like_any_other(run):
    assert run(FIT.replace("\n", "\r\n"), encoding="utf-8-sig").stdout == run(FIT).stdout


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (FIT + "strat = { mu = 1 }", ["[fit]", "'strat'", "Did you mean 'start'?"]),
        (FIT + "recovr = false", ["[fit]", "Did you mean 'recover'?"]),
        (FIT + "recover = 3", ["[fit]", "recover should be true or false"]),
        (FIT.replace("[fit]", "[Fits]"), ["'Fits'", "Did you mean 'fit'?"]),
        (FIT.replace("model", "modle"), ["[fit]", "'model' is missing", "'modle'"]),
        (FIT + 'covariance = "publishd"', ["covariance", "Did you mean 'published'?"]),
        (FIT + 'start = { mu = "one" }', ["start.mu should be a number, not 'one'"]),
        (FIT + "start = { mu = nan }", ["start.mu", "finite"]),
        (FIT + "start = { nu = 1 }", ["[fit]", "Did you mean 'mu'?"]),
        (FIT + "bounds = { mu = [0] }", ["bounds.mu", "list"]),
        (FIT + "band = { lik = 'data' }", ["in band", "Did you mean 'like'?"]),
        (FIT + 'data = "dat"', ["[fit]", "Did you mean 'data'?"]),
        (FIT + 'data = "fit"', ["need each other", "fit → fit"]),
        (FIT + "seed = 3", ["[fit]", "'seed'", "above the first table"]),
        (FIT + '[fit]\nmodel = "a"', ["line 8", "[[fit]]"]),
        (FIT.replace('"mu"', "mu"), ["line 7", "in quotes"]),
        (FIT.replace("l = ", "l =\N{NO-BREAK SPACE}"), ["line 7", r"=\xa0"]),
        (FIT.replace("two.csv", "too.csv"), ["[data]", "Did you mean 'two.csv'?"]),
        (FIT.replace("two.csv", "far/away.csv"), ["away.csv", "--data DIR"]),
        (FIT.replace('"mu"', '{ kind = "funktion" }'), ["model", "Did you mean 'function'?"]),
        (FIT.replace('"mu"', '"a * b * x"'), ["[fit]", "told apart"]),
        (FIT + '[ensemble]\nof = "data"', ["[ensemble]", "not a Measurement"]),
        (FIT + '[false_mode]\nof = "data"', ["[false_mode]", "'data' is a [data] step"]),
        (FIT.replace("[fit]", "[[fit]]") + '[[fit]]\nmodel = "a"\n[ensemble]', ['of = "fit"']),
        (PEELLE + '[fit]\nname = "data"\nmodel = "a"', ["'data' is taken"]),
        (FIT + 'data = ["data", "data"]', ["[fit]", "each data set once"]),
        (FIT + "[false_mode]\nensemble = true", ["[false_mode]", "ensemble: Give a number"]),
        ('data_folder = "gone"\n' + FIT, ["data folder gone does not exist"]),
        (FIT + 'name = " "', ["[fit]", "name is empty"]),
        (FIT + '[diagnose]\nname = "fit.intervals"', ["'fit.intervals'", "another name"]),
        ('[fit]\nmodel = "mu"', ["needs a", "[data]"]),
        ('fit = "mu"', ["write [fit]"]),
        ("", ["no steps"]),
        ("title = " + "[" * 5000, ["nested too deeply"]),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_old_results_alone(run, text, told):
    Path("out").mkdir()
    Path("out/result.json").write_text("old")
    done = run(text)
    assert done.exit_code == 1
    assert done.stderr.startswith("Error: analysis.toml: ")
    assert done.stderr.count("\n") == 1
    assert [part for part in told if part not in done.stderr] == [], done.stderr
    assert [(f.name, f.read_text()) for f in Path("out").iterdir()] == [("result.json", "old")]


def test_an_output_never_replaces_an_input(cli, run):
    run(PEELLE + '[write]\nof = "data"\nfile = "two.csv"')
    before = Path("two.csv").read_text()
    done = cli("run", "analysis.toml", "-o", ".", "--no-report")
    assert "is an input" in done.stderr
    assert Path("two.csv").read_text() == before


def test_one_step_does_not_replace_the_output_of_another(run):
    assert "Two steps would write" in run(PEELLE + '[[write]]\nfile = "a.csv"\n' * 2).stderr


def test_files_that_are_no_analysis(cli):
    Path("data.npz").write_bytes(bytes(range(256)))
    assert "not UTF-8" in cli("run", "data.npz").stderr
    assert cli("run", "gone.toml").stderr == "Error: gone.toml: No such file or directory.\n"
    assert "Did you mean 'run'?" in cli("rnu").stderr


def test_the_data_folder_comes_before_the_files_own(run):
    Path("real").mkdir()
    Path("real/two.csv").write_text("x,value\n1,2.0\n2,3.0\n")
    assert "2.50 ± 0.53" in run(FIT, "--data", "real").stdout
    assert "2.50 ± 0.53" in run('data_folder = "real"\n' + FIT).stdout


def test_strict_turns_a_warning_into_a_status(run):
    assert run(FIT + 'covariance = "published"').exit_code == 0
    assert run(FIT + 'covariance = "published"', "--strict").exit_code == 3


def test_a_steps_numbers_depend_on_the_seed_and_not_on_other_steps(run):
    def bias(text, *options):
        run(text, *options)
        return pt.read("out/result.json")["toys"].bias[0]

    toys = '[[ensemble]]\nname = "toys"\nn = 20\n'
    assert bias(FIT + toys) == bias(FIT + "[[ensemble]]\nn = 10\n" + toys)
    assert bias(FIT + toys) != bias(FIT + toys, "--seed", 1)


def test_an_output_folder_that_cannot_be_made_is_refused_before_the_work(cli, run):
    run(FIT.replace('"mu"', '"a * b * x"'))
    assert "two.csv is a file" in cli("run", "analysis.toml", "-o", "two.csv/out").stderr


def test_a_finished_run_leaves_only_its_outputs_and_tells_of_an_old_report(run):
    Path("out").mkdir()
    Path("out/report.html").write_text("old")
    assert "report.html is from an earlier run" in run(FIT + "[ensemble]\nn = 50").stdout
    assert sorted(file.name for file in Path("out").iterdir()) == ["report.html", "result.json"]
