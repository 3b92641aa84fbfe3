import doctest
import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import pertinent as pt
from pertinent.cli import main
from pertinent.plot.tune_plots import slices_of

DATA = "[data]\nvalues = [10.5, 20.0, 29.0]\nerrors = [0.5, 0.5, 0.5]\n"
TABLES = (
    'parameters = "dials.csv"\npredictions = "bins.csv"\ncentre = 0\nsigma = { MA = 1, RPA = 1 }\n'
)
TUNE = f'{DATA}[universes]\n{TABLES}[fit]\nmodel = {{ kind = "universes" }}\n'


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def results_of(path):
    run = invoke("run", path, "-o", path.with_suffix(""), "--no-report")
    assert run.exit_code == 0, run.output
    return pt.read(path.with_suffix("") / "result.json")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    assert invoke("example", "tune", folder).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def narrow(example):
    return results_of(example / "narrow.toml")


@pytest.fixture
def model(tmp_path):
    throws = np.random.default_rng(0).normal(size=(50, 2))
    rows = [10, 20, 30] + throws @ [[1, 1, 1], [1, 0, -1]]
    np.savetxt(tmp_path / "dials.csv", throws, delimiter=",", header="MA,RPA", comments="")
    np.savetxt(tmp_path / "bins.csv", rows, delimiter=",")
    return pt.Universes(throws, rows, names=["MA", "RPA"], centre=0, sigma=1)


def test_flux_mismatch(example):
    results = results_of(example / "analysis.toml")
    assert results["naive diagnosis"].verdict != "consistent"
    assert results["proper diagnosis"].verdict == "consistent"
    for name, low, high in (("naive", 4, np.inf), ("proper", 0, 2)):
        pulls = (results[name].theta[0] - [0.5, -0.5, 0.5, 0, 0]) / [*results[name].errors.values()]
        assert low < np.abs(pulls).max() < high


def test_narrow_model(narrow):
    verdicts = [narrow[f"{name} diagnosis"].verdict for name in ("published", "narrow", "wide")]
    assert verdicts == ["normalisation puzzle", "tension in shape", "consistent"]


def test_the_report_shows_every_part(narrow, tmp_path):
    parts = {name: narrow[name] for name in ("narrow", "narrow diagnosis", "mitigate")}
    pt.report(
        parts | {"constraint": pt.constrain(narrow["wide"], by=slice(12))}, tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    for text in (
        "The tune",
        "tension in shape",
        "worst mode",
        "quantile_map",
        "after the constraint",
    ):
        assert text in page


def test_tables_give_the_same_as_python(model, tmp_path):
    more = '[constrain]\nby = [0, 1]\n[mitigate]\nmethod = "reorder"\nprefer = { 1 = 3 }\n'
    (tmp_path / "a.toml").write_text(TUNE + more + '[diagnose]\nof = "mitigate"\ntoys = 50\n')
    results = results_of(tmp_path / "a.toml")
    best = pt.fit(pt.Measurement([10.5, 20, 29], 0.5), model)
    assert results["fit"].values == pytest.approx(best.values)
    assert results["constrain"].after.chi2 == pytest.approx(
        pt.constrain(best, by=[0, 1]).after.chi2
    )
    mapped = pt.mitigation.refit(best, "reorder", prefer={1: 3})
    assert results["diagnose"].chi2 == pytest.approx(mapped.chi2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TUNE.replace("RPA = 1", "RAP = 1"), "Did you mean 'RPA'"),
        (TUNE.replace("centre", "center"), "Did you mean 'centre'"),
        (TUNE.replace('predictions = "bins.csv"', ""), "both parameters and predictions"),
        (TUNE.replace('"universes" }', '"universes", method = "sample" }'), "Put method in"),
        (TUNE + '[mitigate]\nmethod = "diagonal"\nfactor = 2', "key for diagonal"),
        (TUNE + "[mitigate]\nfactor = 2", "needs one method"),
    ],
)
def test_mistakes_are_named(model, tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    run = invoke("run", tmp_path / "a.toml", "-o", tmp_path / "out", "--no-report")
    assert run.exit_code != 0
    assert message in " ".join(run.output.split())


def test_slices_follow_irregular_bins():
    boxes = [[[0, 1], [p, q]] for p, q in ((0, 1), (1, 2), (2, 5))]
    boxes += [[[1, 2], [p, p + 1]] for p in range(4)]
    found = slices_of(pt.Measurement(np.ones(7), 1.0, bins=np.array(boxes)))
    assert [(title, run.tolist()) for title, run, _ in found] == [
        ("x 0 to 1", [0, 1, 2]),
        ("x 1 to 2", [3, 4, 5, 6]),
    ]


def test_plots_show_the_numbers(narrow):
    best, result = narrow["wide"], narrow["narrow diagnosis"]
    pulls = pt.plot.parameter_pulls(best, ax=Figure().subplots())
    np.testing.assert_allclose(pulls.containers[-1][0].get_ydata().astype(float), best.theta[0])
    tension = pt.plot.mode_tension(result, ax=Figure().subplots())
    np.testing.assert_allclose(
        tension.containers[0][0].get_ydata().astype(float), result.modes.pulls
    )
    assert len(pt.plot.tune(best, slices=[10, 15], ax=Figure().subplots())) == 2


def test_the_manuals_analysis_file_gives_the_tune_of_its_python(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tuning.md").read_text(encoding="utf-8")
    python, command = page.split("## The same job from the command line")
    monkeypatch.chdir(tmp_path)
    script = doctest.script_from_examples(python.split("**4.")[0])
    (tmp_path / "tune.py").write_text(script, encoding="utf-8")
    names = runpy.run_path("tune.py")
    (tmp_path / "tune.toml").write_text(command.split("```toml")[1].split("```")[0])
    results = results_of(tmp_path / "tune.toml")
    assert results["fit"].values == pytest.approx(names["best"].values)
    assert results["diagnose"].verdict == "consistent"


def test_the_generator_of_an_analysis_file_has_the_minimum_of_its_universes(model, tmp_path):
    (tmp_path / "generator.py").write_text(
        "def predict(p):\n"
        "    return [10 + p['MA'] + p['RPA'], 20 + p['MA'], 30 + p['MA'] - p['RPA']]\n"
    )
    table = '[compare_minima]\ngenerator = { file = "generator.py", name = "predict" }\n'
    (tmp_path / "a.toml").write_text(TUNE + table)
    minima = results_of(tmp_path / "a.toml")["compare_minima"]
    # By hand: the columns are orthogonal, and each has a unit prior.
    np.testing.assert_allclose(minima.exact, [-2 / 13, 6 / 9], atol=1e-6)
    np.testing.assert_allclose(minima.shifts, 0, atol=1e-5)
