import numpy as np
import pytest
from scipy import stats

from pertinent.core.statistics import chi2_p_value


@pytest.mark.parametrize("ndf", [1, 2, 7, 7.5, 300, 5001, 200_000])
def test_p_values_are_those_of_scipy(ndf):
    for chi2 in np.maximum(ndf + np.array([-30, -3, 0, 0.5, 3, 30]) * np.sqrt(2 * ndf), 0):
        assert chi2_p_value(chi2, ndf) == pytest.approx(stats.chi2.sf(chi2, ndf), rel=1e-8, abs=0)
