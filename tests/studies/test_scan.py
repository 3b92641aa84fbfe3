import numpy as np
import pytest
from matplotlib.figure import Figure

import pertinent as pt
from pertinent.unfolding import IterativeBayes


def mean_of(size):
    return pt.fit(pt.Measurement(np.full(int(size), 5.0), np.ones(int(size))), "mu")


def both_ways(norm):
    sources = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(norm, relative=True)}
    fit = pt.fit(pt.Measurement(np.ones(30), sources), "mu")
    return {"model": fit, "published": (fit, {"covariance": "published"})}


@pytest.fixture(scope="module")
def variants():
    return pt.scan(both_ways, [0.02, 0.1], 1000, setting="$norm$", rng=0)


def test_the_spread_falls_as_the_root_of_the_sample_size():
    found = pt.scan(mean_of, [4, 16, 64], 4000, setting="size", rng=0)
    (spread,), (error,) = found.series("spread"), found.series("mean_error")
    assert error.values == pytest.approx([1 / 2, 1 / 4, 1 / 8])
    assert np.all(np.abs(spread.values - error.values) < 3.5 * spread.errors)
    header, rows = found.table()
    assert header[0] == "size"
    assert [(row[0], row[-1]) for row in rows] == [("4", "sound"), ("16", "sound"), ("64", "sound")]
    assert not found.findings


def test_each_point_is_the_ensemble_of_the_same_seed():
    told = []
    found = pt.scan(mean_of, [3, 5], 200, rng=7, progress=lambda *done: told.append(done))
    assert repr(found.ensembles[1][0]) == repr(pt.ensemble(mean_of(5), 200, rng=7))
    assert told == [(200, 400), (400, 400)]


def test_the_variant_that_falls_into_the_puzzle_is_named(variants):
    (finding,) = variants.findings
    assert finding.code == "scan_unsound"
    assert "'published'" in finding.message
    model, published = variants.ensembles[1]
    assert model.mean == pytest.approx(1, abs=0.01)
    assert published.mean == pytest.approx(0.98 / (1 + 0.1**2 * 29), abs=0.02)


def test_a_scan_is_stored_and_drawn(variants, tmp_path):
    pt.write(variants, tmp_path / "scan.json")
    stored = pt.read(tmp_path / "scan.json")
    assert stored.table() == variants.table()
    (ax,) = pt.plot.scan(stored, ["coverage"], ax=Figure().add_subplot())
    drawn = [container[0].get_ydata() for container in ax.containers]
    assert np.array(drawn, float) == pytest.approx(
        100 * np.array([series.values for series in variants.series("coverage")])
    )


def test_more_iterations_trade_bias_for_spread():
    blur = np.exp(-(np.subtract.outer(*[np.arange(12)] * 2) ** 2) / 2)
    response = pt.Response(blur / blur.sum(axis=0))
    true = 200 + 1000 * np.exp(-((np.arange(12) - 5) ** 2) / 3)
    data = pt.Measurement.counts(response.matrix @ true)
    found = pt.scan(
        lambda k: pt.unfold(data, response, IterativeBayes(k)), [1, 4, 16], 300, truth=true, rng=0
    )
    (spread,), (bias,) = found.series("spread"), found.series("relative_bias")
    assert spread.quantity == "all"
    assert np.all(np.diff(spread.values) > 0) and np.all(np.diff(bias.values) < 0)


@pytest.mark.parametrize(
    ("make", "values", "words"),
    [
        (mean_of, [], "from 1 to"),
        (mean_of, 5, "list of values"),
        (mean_of(2), [1], "function"),
        (lambda size: None, [2], "With setting = 2: An ensemble repeats"),
        (lambda size: {size: mean_of(size)}, [2, 3], "same variants"),
    ],
)
def test_bad_scans_are_named(make, values, words):
    with pytest.raises(pt.InputError, match=words):
        pt.scan(make, values, 50)
