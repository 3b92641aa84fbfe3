import numpy as np
import pytest
from numpy.testing import assert_allclose

import pertinent as pt

X = np.linspace(1, 10, 30)
SOURCES = {"stat": pt.Independent(0.03, relative=True), "norm": pt.Shared(0.2, relative=True)}


def measured(truth, seed=0):
    noise = 0.03 * np.random.default_rng(seed).normal(size=len(X))
    return pt.Measurement(truth * (1.1 + noise), SOURCES, x=X)


def test_a_fold_is_scored_given_the_rest_with_the_covariance_at_the_training_fit():
    data, fold = measured(X + 5), np.arange(30) % 3 == 1
    found = pt.cross_validate(pt.fit(data, "a * x + b"), 3)
    trained = pt.fit(data.select(~fold), "a * x + b")
    model = trained.band(x=X).values
    covariance, residual = np.asarray(data.covariance(model)), data.values - model
    gain = covariance[fold][:, ~fold] @ np.linalg.inv(covariance[~fold][:, ~fold])
    left = residual[fold] - gain @ residual[~fold]
    spread = covariance[fold][:, fold] - gain @ covariance[~fold][:, fold]
    design = np.column_stack([X, np.ones(30)])
    slopes = design[fold] - gain @ design[~fold]
    widened = spread + slopes @ trained.covariance @ slopes.T
    assert_allclose(found.estimates[1], list(trained.values.values()), rtol=1e-4)
    assert found.scores[1] == pytest.approx(left @ np.linalg.solve(spread, left), rel=1e-3)
    assert found.chi2s[1] == pytest.approx(left @ np.linalg.solve(widened, left), rel=1e-3)


def test_the_simplest_adequate_model_is_chosen():
    data = measured(X + 5 + 0.15 * X**2)
    formulas = ["a + b*x", "a + b*x + c*x**2", "a + b*x + c*x**2 + d*x**3 + e*x**4"]
    choice = pt.cross_validate([pt.fit(data, formula) for formula in formulas])
    assert choice.best == formulas[1]
    assert [f.code for f in choice.results[formulas[0]].findings] == ["poor_prediction"]


@pytest.mark.parametrize("folds", [1, 31, [[0, 1], [1, 2]]])
def test_impossible_folds_are_refused(folds):
    with pytest.raises(pt.InputError, match="folds"):
        pt.cross_validate(pt.fit(measured(X), "a * x"), folds)


def test_models_are_compared_only_on_the_same_data():
    with pytest.raises(pt.InputError, match="same data"):
        pt.cross_validate({seed: pt.fit(measured(X, seed), "a * x") for seed in (0, 1)})


def test_noisy_templates_do_not_make_a_right_model_fail():
    rng, ratios = np.random.default_rng(0), []
    rates = {"falling": 400 * np.exp(-X / 4), "flat": np.full(30, 100.0)}
    for _ in range(20):
        templates = pt.Templates({name: rng.poisson(rate) for name, rate in rates.items()})
        best = pt.fit(pt.Measurement.counts(rng.poisson(sum(rates.values()))), templates)
        found = pt.cross_validate(best)
        ratios.append(found.chi2 / found.ndf)
        shares = best.shares["flat"]
        assert np.hypot(shares["stat"], shares["templates"]) == pytest.approx(best.errors["flat"])
        assert shares["templates"] == pytest.approx(shares["stat"], rel=0.2)
    assert np.mean(ratios) == pytest.approx(1, abs=0.2)
