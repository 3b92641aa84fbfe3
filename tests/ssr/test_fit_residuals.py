import numpy as np
import pytest

import pertinent as pt
from pertinent import ssr


def line(curvature=0.0, dense=False):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 1, 120)
    y = 1 + x + 0.5 + curvature * (x - 0.5) ** 2 + 0.05 * rng.normal(size=120)
    sources = {"stat": pt.Independent(0.05), "offset": pt.Shared(0.5)}
    return pt.Measurement(y, 0.05**2 * np.eye(120) + 0.25 if dense else sources, x=x)


@pytest.mark.parametrize("dense", [False, True])
def test_a_shared_shift_fails_no_test_but_a_missed_feature_does(dense):
    fit = pt.fit(line(dense=dense), "1 + b * x")
    assert ssr.sign_tests(fit.data.values - fit.prediction).verdict == "failed"
    assert ssr.sign_tests(fit).verdict == "passed"
    assert ssr.sign_tests(pt.fit(line(2.0, dense), "1 + b * x")).verdict == "failed"


def test_a_joint_fit_needs_an_index():
    fit = pt.fit([line(), line(2.0)], ["a + b * x", "c + b * x"])
    assert [ssr.sign_tests(fit, index).verdict for index in (0, 1)] == ["passed", "failed"]
    with pytest.raises(pt.InputError, match="index from 0 to 1"):
        ssr.sign_tests(fit)
