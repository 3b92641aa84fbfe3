import numpy as np
import pytest

import pertinent as pt

RNG = np.random.default_rng(0)
VALUES, OWN, PREDICTED = RNG.uniform(5, 9, 4), RNG.normal(size=(4, 2)), RNG.normal(size=(6, 2))
SMEARING = RNG.dirichlet(np.ones(6), size=4)
DIFFERENCE = OWN - SMEARING @ PREDICTED


def measured(source):
    return pt.Measurement(VALUES, {"stat": 0.3, "flux": source}, smearing=SMEARING)


def both_ways(source):
    yield pt.correlate(measured(source), "flux", shifts=PREDICTED)
    matrices = {"covariance": PREDICTED @ PREDICTED.T, "cross": OWN @ PREDICTED.T}
    yield pt.correlate(measured(source), "flux", **matrices)
    yield pt.correlate(measured(source), **matrices)


def test_covariance_is_that_of_the_difference():
    for data in both_ways(pt.Shared(OWN)):
        expected = 0.09 * np.eye(4) + DIFFERENCE @ DIFFERENCE.T
        np.testing.assert_allclose(data.covariance(), expected, atol=1e-12)


def test_relative_errors_still_follow_the_prediction():
    moved = 2 * OWN - SMEARING @ PREDICTED
    for data in list(both_ways(pt.Shared(OWN / VALUES[:, None], relative=True)))[:2]:
        np.testing.assert_allclose(data.covariance(2 * VALUES, "flux"), moved @ moved.T, atol=1e-12)


def test_it_calibrates_a_comparison_with_a_common_cause():
    rng, truth = np.random.default_rng(1), np.full(6, 7.0)
    data = next(both_ways(pt.Shared(OWN)))
    chi2 = []
    for flux in rng.normal(size=(300, 2)):
        values = SMEARING @ truth + OWN @ flux + 0.3 * rng.normal(size=4)
        chi2.append(pt.diagnose(data.changed(values=values), truth + PREDICTED @ flux).chi2)
    assert np.mean(chi2) == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        ("flux", {}, "either shifts"),
        ("flx", {"shifts": PREDICTED}, "Did you mean 'flux'"),
        ("stat", {"shifts": PREDICTED}, "one Shared source"),
        ("flux", {"shifts": PREDICTED.T}, r"\(6, 2\) is needed"),
        ("flux", {"covariance": np.eye(6), "cross": np.ones((6, 4))}, "4 × 6"),
        ("flux", {"covariance": np.eye(6), "cross": np.full((4, 6), 9)}, "larger than"),
    ],
)
def test_mistakes_are_named(source, keys, message):
    with pytest.raises(pt.InputError, match=message):
        pt.correlate(measured(pt.Shared(OWN)), source, **keys)
