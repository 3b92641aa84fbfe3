"""``kind = "templates"``, ``[ensemble]`` and ``[scan]``, from the example to its page."""

import tomllib

import numpy as np
import pytest
from matplotlib.figure import Figure

import pertinent as pt
from pertinent.analysis import examples
from pertinent.analysis.context import Settings
from pertinent.analysis.document import parse
from pertinent.analysis.running import run

COUNTS = """
[data]
values = [30, 50, 40]
bins = [0, 1, 2, 3]
counts = true
[fit.model]
kind = "templates"
"""
TWO_CLASSES = COUNTS + "histograms = { a = [0.1, 0.8, 0.1], b = [0.4, 0.2, 0.4] }\n"


def results(text, **settings):
    return run(parse(tomllib.loads(text)), Settings(**settings), report=False).results


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ensemble-test")
    examples.write("ensemble-test", folder)
    tables = tomllib.loads((folder / "analysis.toml").read_text(encoding="utf-8"))
    for table in (tables["ensemble"], *tables["scan"]):
        table["n"] = 400
    run(parse(tables), Settings(folder, folder))
    return folder


@pytest.fixture(scope="module")
def stored(folder):
    return pt.read(folder / "result.json")


def test_only_the_product_of_marginals_is_flagged(stored):
    assert stored["ensemble"].verdict.startswith("Sound")
    (finding,) = stored["densities"].findings
    assert list(finding.numbers["values"]) == ["marginals"]


def test_finer_bins_give_smaller_errors(stored):
    assert list(stored["binning"].values) == [2, 4, 5, 10, 20]
    errors = stored["binning"].series("mean_error")[0].values
    assert np.all(np.diff(errors) < 0)
    assert errors[-1] == pytest.approx(stored["ensemble"].mean_error[0], rel=0.01)


def test_the_stack_reaches_the_projected_prediction(stored):
    fit = stored["fit"]
    ax = pt.plot.stack(fit, axis=1, ax=Figure().add_subplot())
    assert ax.get_xlabel() == "x2"
    points = np.array(ax.containers[0][0].get_ydata(), float)
    assert points == pytest.approx(fit.data.values.reshape(20, 20).sum(axis=0))


def test_the_page_has_each_part(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    for part in ("projected on x2", "fraction of third", "unit normal", "bins on each axis"):
        assert part in page


def test_weighted_events_and_systematics_are_those_of_the_python_call(tmp_path):
    rng = np.random.default_rng(0)
    events = {"a": rng.normal(1.5, 0.4, 500), "b": rng.uniform(0, 3, 500)}
    weights = rng.uniform(0.5, 2, 500)
    np.savez(tmp_path / "mc.npz", w=weights, **events)
    text = """
        events = { a = "mc.npz:a", b = "mc.npz:b" }
        weights.b = "mc.npz:w"
        systematics.tilt.b = [[0.9, 1, 1.1], [1.1, 1, 0.9]]
    """
    found = results(COUNTS + text, folder=tmp_path)["fit"]
    tilt = {"tilt": {"b": ([0.9, 1, 1.1], [1.1, 1, 0.9])}}
    model = pt.Templates.from_events(events, [0, 1, 2, 3], weights={"b": weights}, systematics=tilt)
    assert found.covariance == pytest.approx(pt.fit(found.data, model).covariance)


def test_jobs_do_not_change_the_numbers():
    text = TWO_CLASSES + "[ensemble]\nn = 300\nbatch_size = 50"
    serial, parallel = (results(text, jobs=jobs)["ensemble"] for jobs in (1, 2))
    np.testing.assert_equal(parallel.estimates, serial.estimates)


def test_a_scan_of_the_truth_is_one_of_sample_size():
    text = '[scan]\nsetting = ["scan.truth.a", "scan.truth.b"]\nvalues = [100, 10000]\nn = 200'
    few, many = results(TWO_CLASSES + text)["scan"].series("mean_error")[0].values
    assert many / few == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (COUNTS, "either histograms"),
        (TWO_CLASSES + "weights.a = [1]", "Histograms take"),
        (TWO_CLASSES + "[ensemble]\nrng = 1", "Leave out 'rng'"),
        (TWO_CLASSES + "[ensemble]\ntruth = { c = 1 }", "'c'"),
        (TWO_CLASSES + "[ensemble]\ninterval = 'profile'", "Did you mean 'intervals'"),
        (TWO_CLASSES + "[scan]\nsetting = 'fitt.model'\nvalues = [1]", "Did you mean 'fit'"),
        (TWO_CLASSES + "[scan]\nsetting = 'fit.model.density'\nvalues = [1]", "With density = 1"),
    ],
)
def test_bad_tables_are_named(text, words):
    with pytest.raises(pt.InputError, match=words):
        results(text)
