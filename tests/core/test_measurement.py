import dataclasses

import hist
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pertinent as pt

VALUES = np.array([40.0, 30, 20, 12, 6, 3])
EDGES = np.array([0, 1, 2, 3, 5, 7, 10.0])
SHIFTS = np.column_stack([np.linspace(1, 2, 6), np.cos(np.arange(6))])
CORRELATION = np.array([[1, 0.6], [0.6, 1]])
DENSE = 0.01 * 0.5 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))


def outer(shifts):
    return shifts @ shifts.T if shifts.ndim == 2 else np.outer(shifts, shifts)


# Each source, and its covariance at a prediction m, written out.
SOURCES = {
    "independent": (pt.Independent(2.0), lambda m: 4 * np.eye(6)),
    "relative": (pt.Independent(0.1, relative=True), lambda m: np.diag(0.01 * m**2)),
    "poisson": (pt.Poisson(), np.diag),
    "matrix": (pt.Matrix(DENSE), lambda m: DENSE),
    "relative matrix": (pt.Matrix(DENSE, relative=True), lambda m: DENSE * outer(m)),
    "shifts": (pt.Shared(SHIFTS), lambda m: outer(SHIFTS)),
    "normalisation": (pt.Shared(0.2, relative=True), lambda m: outer(0.2 * m)),
    "correlated": (
        pt.Shared(SHIFTS, correlation=CORRELATION),
        lambda m: SHIFTS @ CORRELATION @ SHIFTS.T,
    ),
    "slopes": (
        pt.Shared(SHIFTS, slopes=0.1),
        lambda m: outer(SHIFTS + 0.1 * (m - VALUES)[:, None]),
    ),
    "function": (pt.Shared(lambda m: 1e-3 * m**2), lambda m: outer(1e-3 * m**2)),
}


@pytest.fixture(params=SOURCES)
def case(request):
    source, written_out = SOURCES[request.param]
    return pt.Measurement(VALUES, {"one": source}, bins=EDGES), written_out


def test_a_source_is_evaluated_at_the_data_or_at_a_prediction(case):
    data, written_out = case
    model = VALUES * np.linspace(0.7, 1.4, 6)
    assert_allclose(data.covariance(), written_out(VALUES))
    assert_allclose(data.covariance(at=model), written_out(model))
    assert_allclose(data.errors**2, written_out(VALUES).diagonal())


def test_a_selection_stays_movable(case):
    data, written_out = case
    index, model = [4, 0, 2], 1.3 * VALUES
    part = data.select(index)
    assert_array_equal(part.bins.low[:, 0], EDGES[index])
    assert_allclose(part.covariance(model[index]), written_out(model)[np.ix_(index, index)])


def test_merged_bins_stay_movable(case):
    data, written_out = case
    merge, model = np.kron(np.eye(3), np.ones(2)), 1.3 * VALUES
    coarse = data.rebin(EDGES[::2])
    assert_allclose(coarse.values, merge @ VALUES)
    assert_allclose(coarse.covariance(), merge @ written_out(VALUES) @ merge.T)
    at = model if coarse.smearing else merge @ model
    assert_allclose(coarse.covariance(at), merge @ written_out(model) @ merge.T)


def test_an_integral_is_the_same_from_contents_and_from_densities(case):
    data, written_out = case
    weights = np.arange(6.0)
    for total in (data.integral(weights), data.per_width().integral(weights)):
        assert_allclose(total.values, [weights @ VALUES])
        assert_allclose(total.errors**2, [weights @ written_out(VALUES) @ weights])


def test_sources_add_and_can_be_chosen():
    data = pt.Measurement(VALUES, {name: source for name, (source, _) in SOURCES.items()})
    assert_allclose(data.covariance(), sum(dense(VALUES) for _, dense in SOURCES.values()))
    assert_allclose(data.covariance(sources=["poisson", "matrix"]), np.diag(VALUES) + DENSE)
    with pytest.raises(pt.InputError, match="Did you mean 'poisson'"):
        data.covariance(sources="poison")


def test_a_smearing_is_carried_through_merging_and_selection():
    smearing = np.random.default_rng(0).uniform(size=(6, 6))
    data = pt.Measurement(VALUES, 1.0, bins=EDGES, smearing=smearing)
    expected = (smearing @ VALUES).reshape(3, 2).sum(axis=1)[1:]
    assert_allclose(data.rebin(EDGES[::2]).select([1, 2]).predict(VALUES).values, expected)


def test_a_grid_is_merged_along_one_axis():
    values = np.arange(1.0, 13).reshape(4, 3)
    data = pt.Measurement.counts(values, bins=[np.arange(5), np.arange(4)])
    coarse = data.rebin([[0, 2, 4], [0, 1, 2, 3]])
    assert_allclose(coarse.values, values.reshape(2, 2, 3).sum(axis=1).ravel())
    assert_allclose(coarse.errors**2, coarse.values)


def test_counts_come_from_any_histogram_and_go_back():
    rng = np.random.default_rng(0)
    x, weights = rng.uniform(-1, 11, 300), rng.uniform(0.5, 2, 300)
    plain = pt.Measurement.counts(hist.Hist.new.Var(EDGES).Double().fill(x))
    assert_array_equal(plain.values, pt.Measurement.counts(np.histogram(x, EDGES)).values)
    assert_allclose(plain.errors**2, plain.values)
    weighted = pt.Measurement.counts(hist.Hist.new.Var(EDGES).Weight().fill(x, weight=weights))
    back = weighted.to_hist()
    assert_allclose(back.values(), np.histogram(x, EDGES, weights=weights)[0])
    assert_allclose(back.variances(), np.histogram(x, EDGES, weights=weights**2)[0])
    assert_array_equal(back.axes[0].edges, EDGES)
    with pytest.raises(pt.InputError, match="keeps no variances"):
        pt.Measurement.counts(hist.Hist.new.Var(EDGES).Double().fill(x, weight=weights))


def test_a_measurement_is_immutable_and_owns_its_numbers():
    values = VALUES.copy()
    data = pt.Measurement(values, 1.0)
    values[0] = 0
    assert data.values[0] == 40
    with pytest.raises(ValueError, match="read-only"):
        data.values[0] = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        data.name = "other"


@pytest.mark.parametrize(
    ("values", "uncertainty", "keywords", "words"),
    [
        ([1, np.nan, 3], 1.0, {}, "nan in bin 1 of the values"),
        ([1, 2, 3], [1, 1, np.inf], {}, "inf in bin 2"),
        ([1, 2], [1, -1], {}, "-1 in bin 1 .* cannot be negative"),
        ([1, 2], [[4, 2], [1, 4]], {}, "not symmetric"),
        ([1, 2], [[0.01, 0.02], [0.02, 0.01]], {}, "not a covariance"),
        ([1, 2], [1, 1, 1], {}, "2 values, but the errors"),
        ([1, 2], np.eye(3), {}, "has 3 rows"),
        ([1, 2], {"a": pt.Shared(np.ones((3, 2)))}, {}, "one row for each value"),
        ([1, 2], {}, {}, "needs an uncertainty"),
        ([], 1.0, {}, "at least one value"),
        (["a"], 1.0, {}, "real numbers"),
        ([1, 2], 1.0, {"bins": [0, 1]}, "one more edge"),
        ([1, 2], 1.0, {"x": [0, 1, 2]}, "one for each value"),
        ([1, 2], 1.0, {"x": np.ones((2, 3))}, "named columns"),
        ([1, 2], 1.0, {"smearing": np.ones((3, 2))}, "transpose"),
    ],
)
def test_bad_input_is_refused_with_its_place(values, uncertainty, keywords, words):
    with pytest.raises(pt.InputError, match=words):
        pt.Measurement(values, uncertainty, **keywords)


def test_new_bins_must_follow_the_old_edges():
    with pytest.raises(pt.InputError, match="cut through bin 3"):
        pt.Measurement(VALUES, 1.0, bins=EDGES).rebin([0, 4, 10])


def test_asymmetry_from_rounding_is_accepted_and_reported():
    data = pt.Measurement([1, 2], [[4, 2.001], [2, 4]])
    assert [finding.code for finding in data.findings] == ["rounded_asymmetry"]
    assert_allclose(data.covariance(), [[4, 2.0005], [2.0005, 4]])


def test_a_negative_eigenvalue_from_rounding_is_handled_and_reported():
    root = np.random.default_rng(0).normal(size=(8, 5))
    matrix = np.round(root @ root.T, 3)
    assert np.linalg.eigvalsh(matrix)[0] < 0
    data = pt.Measurement(root @ np.ones(5), matrix)
    assert [finding.code for finding in data.findings] == ["negative_eigenvalue"]
    assert data.covariance().rank == 5
    assert data.covariance().chi2(data.values) == pytest.approx(5, rel=0.01)


def test_rebin_matches_axes_by_name_and_keeps_the_others():
    edges = [0, 1, 2]
    data = pt.Measurement([1.0, 2, 30, 40], pt.Independent(1.0), bins={"p": edges, "c": edges})
    for bins in ({"c": [0, 2], "p": edges}, {"c": [0, 2]}):
        merged = data.rebin(bins)
        assert (merged.values.tolist(), merged.bins.names) == ([3, 70], ("p", "c"))
    with pytest.raises(pt.InputError, match="Unknown axis 'q'"):
        data.rebin({"q": [0, 2]})
    with pytest.raises(pt.InputError, match="each of the axes p and c"):
        data.rebin([0, 2])
