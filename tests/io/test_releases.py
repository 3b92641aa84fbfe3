import numpy as np
import pytest

import pertinent as pt
from benchmarks.validation import releases
from pertinent.io import read_array, read_throws

pytestmark = pytest.mark.usefixtures("shared")
THROWS = releases.RELEASES / "microboone_ccinc_2d_universes"


@pytest.mark.parametrize(("name", "entry", "changes", "codes"), releases.ENTRIES)
def test_every_set_gives_the_expected_numbers_and_alarms(name, entry, changes, codes):
    data = releases.opened(name, changes)
    assert releases.deviation(name, entry, data) < 1e-9
    assert releases.alarms(data) == codes
    assert len((releases.EXAMPLES / f"{name}.toml").read_text().splitlines()) <= 10


@pytest.mark.parametrize(("name", "trap", "changes", "code"), releases.TRAPS)
def test_the_audit_names_each_trap(name, trap, changes, code):
    assert code in {finding.code for finding in pt.audit(releases.opened(name, changes))}


def test_chi2_of_the_published_predictions():
    for what, ours, expected in releases.chi2_pairs():
        assert ours == pytest.approx(expected, rel=1e-6), what


def test_a_factor_of_1e38_stops_a_fit():
    with pytest.raises(pt.InputError, match="1e-76"):
        pt.fit(releases.opened("microboone_ccinc_2d_universes", {"scale": None}), "a")


def test_polygon_bins_are_those_of_the_text_file():
    text = releases.opened("t2k_cc0pi_2016")
    path = releases.RELEASES / "t2k_cc0pi_2016/T2K_CC0PI_2DPmuCosmu_Data.root"
    polygons = pt.read(
        f"{path}:datapoly", covariance="analysis1_totcov", scale=1e38, covariance_scale=1
    )
    np.testing.assert_allclose(polygons.values, text.values)
    np.testing.assert_allclose(polygons.bins.low[:, ::-1], text.bins.low)


def test_nuisance_throws_match_the_arrays_derived_from_them():
    with np.load(THROWS / "universes_380.npz") as derived:
        rows = np.char.startswith(derived["origin"], "universes_iter1_")
        names = derived["parameter_names"][:3].tolist()
        universes = pt.read(
            THROWS / "universes_iter1_london.root.throws.root", names=names, scale=1e38
        )
        np.testing.assert_allclose(universes.parameters, derived["parameters"][rows, :3])
        np.testing.assert_allclose(universes.predictions, derived["predictions"][rows] * 1e38)
        np.testing.assert_allclose(universes.nominal, derived["nominal"] * 1e38)
        np.testing.assert_allclose(universes.centre, derived["prior_centre"][:3])
        np.testing.assert_allclose(universes.sigma, derived["prior_sigma"][:3])


def test_an_unfinished_file_of_throws_is_named():
    with pytest.raises(pt.InputError, match=r"iter12.* no folders throw_N"):
        read_throws(THROWS / "universes_iter*.root")


def test_sammy_parts_give_the_total_error(shared):
    twenty = shared / "data/fits/ta181/trans-Ta-1mm.twenty"
    data = pt.read(twenty)
    assert list(data.uncertainty) == ["stat", "reduction"]
    np.testing.assert_allclose(data.errors, read_array(f"{twenty}:errors"), rtol=1e-6)
    assert len(data.select((data.x >= 200) & (data.x <= 237.5))) == 316
