import numpy as np
import pytest

import pertinent as pt
from pertinent import neutron
from pertinent.io import read_table, spheres

ENERGIES = np.logspace(-9, 1.2, 52)
NAMES = ["0in", "2in", "3in", "5in", "6in", "8in", "10in", "12in"]
RESPONSES = {
    name: np.exp(-0.5 * ((np.log10(ENERGIES) - peak) / 2.2) ** 2)
    for name, peak in zip(NAMES, np.linspace(-9, 2, 8), strict=True)
}
SPHERES = neutron.Spectrometer(ENERGIES, RESPONSES)
TRUTH = 100 * neutron.physics_shapes(SPHERES.edges, 1, rng=5)[0]
READINGS = SPHERES.fold(TRUTH)
# A few training spectra keep these tests quick.
TRAINING = neutron.NeutronSpectrum(
    SPHERES.edges, neutron.physics_shapes(SPHERES.edges, 40), per="group"
)


def dose(readings=READINGS, spectrometer=SPHERES, method=None, **options):
    return neutron.dose(readings, spectrometer, method, **({"relative_error": 0.02} | options))


@pytest.fixture(scope="module")
def nominal():
    return dose()


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.mark.parametrize("method", [None, "ssr", "MLEM", "GRAVEL", "MAXED"])
def test_every_interval_holds_the_truth(method):
    result = dose(method=method)
    truths = {
        result.fluence: TRUTH.sum(),
        result.mean_energy: TRUTH @ ENERGIES / TRUTH.sum(),
        result.ambient_dose: TRUTH @ neutron.ambient_coefficients().at(ENERGIES),
        result.effective_dose("iso"): TRUTH @ neutron.effective_coefficients("ISO").at(ENERGIES),
    }
    for quantity, truth in truths.items():
        assert 0 <= quantity.lower < truth < quantity.upper
    assert np.abs(result.residuals).max() < 3
    assert "suspect_reading" not in codes(result)


def test_scaled_readings_give_the_scaled_spectrum(nominal):
    result = dose({name: 1e-6 * value for name, value in READINGS.items()})
    np.testing.assert_allclose(result.spectrum.values / 1e-6, nominal.spectrum.values, atol=1e-5)
    assert result.ambient_dose.upper / 1e-6 == pytest.approx(nominal.ambient_dose.upper)


def test_energy_order_and_unit_and_the_spelling_of_names_do_not_matter(nominal):
    falling = {name: response[::-1] for name, response in RESPONSES.items()}
    typed = {name.replace("in", " IN"): READINGS[name] for name in reversed(NAMES)}
    result = dose(typed, neutron.Spectrometer(1e6 * ENERGIES[::-1], falling, unit="eV"))
    assert result.ambient_dose.value == pytest.approx(nominal.ambient_dose.value)


def test_calibration_widens_the_dose_but_moves_nothing(nominal):
    result = dose(calibration=0.1)
    before, after = nominal.ambient_dose, result.ambient_dose
    assert after.value == pytest.approx(before.value, rel=1e-3)
    expected = np.hypot(before.upper - before.value, 1.645 * 0.1 * before.value)
    assert after.upper - after.value == pytest.approx(expected, rel=0.03)
    assert result.mean_energy.upper == pytest.approx(nominal.mean_energy.upper, rel=0.03)


@pytest.mark.parametrize(("name", "method"), [("3in", None), ("8in", "SSR"), ("12in", "MAXED")])
def test_a_reading_ten_times_too_high_is_named(name, method):
    wrong = READINGS | {name: 10 * READINGS[name]}
    (finding,) = [f for f in dose(wrong, method=method).findings if f.code == "suspect_reading"]
    assert (finding.severity, finding.numbers["detector"]) == ("error", name)
    assert finding.numbers["expected"] == pytest.approx(READINGS[name], rel=0.15)
    assert "suspect_reading" not in codes(dose(wrong, exclude=[name]))


def test_fluence_above_a_table_is_counted_and_reported(nominal):
    short = neutron.DoseCoefficients([1e-10, 1e-3, 1.0], [5.0, 5.0, 0.0], dose_unit="nGy")
    result = dose(coefficients={"kerma": short}, per="h")
    assert result.quantities["kerma"].value == pytest.approx(5 * nominal.fluence.value)
    assert result.quantities["kerma"].unit == "nGy/h"
    (finding,) = [f for f in result.findings if f.code == "untabulated_dose"]
    assert finding.numbers["share"] == pytest.approx(TRUTH[ENERGIES > 1e-3].sum() / 100, abs=0.06)


def test_a_default_spectrum_and_training_spectra_are_used():
    default = neutron.NeutronSpectrum(1e3 * SPHERES.edges, TRUTH, per="group", unit="keV")
    np.testing.assert_allclose(
        dose(method="MAXED", default=default).spectrum.values, TRUTH, atol=1e-9
    )
    assert dose(training=TRAINING).method == "LearnedPrior on 40 training spectra"
    with pytest.raises(pt.InputError, match="takes no default"):
        dose(default=default)


def test_counts_may_be_zero_and_a_highest_energy_cuts_the_grid():
    counts = {name: round(value / 10) for name, value in READINGS.items()} | {"12in": 0}
    result = dose(counts, relative_error=None, counts=True, max_energy=1.0)
    assert result.spectrometer.edges[-2] < 1.0 < result.spectrometer.edges[-1]
    assert 0 < result.fluence.value < result.fluence.upper


def test_counts_over_times_are_rates_with_their_errors():
    times = dict(zip(NAMES, np.linspace(100, 3000, 8), strict=True))
    counts = {name: READINGS[name] * times[name] for name in NAMES}
    errors = {name: np.sqrt(counts[name]) / times[name] for name in NAMES}
    timed = dose(counts, counts=True, times=times).ambient_dose
    rates = dose(errors=errors, per="s").ambient_dose
    assert timed.unit == rates.unit == "pSv/s"
    assert (timed.value, timed.upper) == pytest.approx((rates.value, rates.upper), rel=2e-3)


@pytest.mark.parametrize(
    ("per", "asked", "unit", "factor"),
    [
        ("s", "µSv/h", "µSv/h", 3.6e-3),
        ("min", "mrem / h", "mrem/h", 6e-6),
        ("µC", "nSv", "nSv/µC", 1e-3),
    ],
)
def test_doses_come_in_the_unit_asked_for(nominal, per, asked, unit, factor):
    kerma = neutron.DoseCoefficients([1e-10, 100], [5.0, 5.0], dose_unit="nGy")
    result = dose(per=per, dose_unit=asked, coefficients={"kerma": kerma})
    assert result.ambient_dose.unit == unit
    assert result.ambient_dose.upper == pytest.approx(factor * nominal.ambient_dose.upper)
    assert result.quantities["kerma"].value == pytest.approx(5 * nominal.fluence.value)


def test_a_field_said_to_reach_high_energies_has_a_cascade_peak(nominal):
    edges = np.logspace(-9, 3, 61)
    above = [
        neutron.physics_shapes(edges, 200, high_energy=told)[:, edges[:-1] > 25].sum(axis=1) > 0.01
        for told in (False, True)
    ]
    assert above[0].mean() < 0.2 < 0.95 < above[1].mean()
    result = dose(high_energy=True)
    assert result.mean_energy.value > nominal.mean_energy.value
    assert "field_beyond_response" in codes(result)


def test_a_stored_result_opens_whole(nominal, tmp_path):
    pt.write(nominal, tmp_path / "dose.json")
    again = pt.read(tmp_path / "dose.json")
    assert repr(again) == repr(nominal)
    np.testing.assert_array_equal(again.per_lethargy(), nominal.per_lethargy())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"readings": READINGS | {"9in": 1.0}}, "Unknown detector '9in'.*'0in', '2in'"),
        ({"readings": READINGS | {'8"': 1.0}}, "name the same detector"),
        ({"readings": READINGS | {"8in": -1.0}}, "reading of '8in' is -1"),
        ({"readings": READINGS | {"8in": np.nan}}, "reading of '8in' is nan"),
        ({"readings": READINGS | {"8in": 0.0}}, "'8in' has no error"),
        ({"relative_error": None}, "no error"),
        ({"relative_error": 3}, "a fraction"),
        ({"errors": {"0in": 1.0}}, "no error for '2in'"),
        ({"readings": dict.fromkeys(NAMES, 0), "counts": True}, "Every reading is zero"),
        ({"dose_unit": "µSv/h"}, "needs readings that are rates"),
        ({"dose_unit": "MSv"}, "not 'MSv'"),
        ({"times": 0}, "counting time of '0in' is 0"),
        ({"times": 60, "per": "h"}, "in seconds"),
        ({"high_energy": True, "training": TRAINING}, "Give it or `training`"),
        ({"calibration": 4}, "a fraction"),
        ({"method": "gravle"}, "Did you mean 'GRAVEL'"),
    ],
)
def test_bad_input(change, words):
    with pytest.raises(pt.InputError, match=words):
        dose(**change)


def test_tiara_has_one_certain_suspect(shared):
    folder = shared / "data" / "neutron"
    tiara = spheres.read_spectrometer(folder / "response_tiara.csv")
    fields = spheres.read_fields(folder / "measured_tiara.csv", tiara)
    found = {
        (row, finding.numbers["detector"])
        for row in (0, 2, 9)
        for finding in dose(fields[row].readings, tiara, relative_error=0.05).findings
        if finding.code == "suspect_reading"
    }
    assert found == {(2, "30mm")}


def test_the_coefficients_are_the_published_ones(shared):
    folder = shared / "data" / "neutron"
    table = read_table(folder / "icrp74_h10.csv")
    np.testing.assert_allclose(neutron.ambient_coefficients().at(table.column(1)), table.column(2))
    groups = spheres.read_coefficients(folder / "trs403_group_coefficients.csv", "H10")
    middles = [31.6, 50.1, 79.4, 126, 199]
    np.testing.assert_allclose(neutron.ambient_coefficients().at(middles), groups.at(middles), 2e-3)
    table = read_table(folder / "icrp116_effective_dose.csv")
    for geometry in table.names[1:]:
        ours = neutron.effective_coefficients(geometry).at(table.column(1))
        np.testing.assert_allclose(ours, table.column(geometry))


def test_a_field_brings_its_times_and_its_counts_are_poisson(tmp_path):
    counts = {name: round(3 * value) for name, value in READINGS.items()}
    rows = "".join(f"{name};{count};3\n" for name, count in counts.items())
    (tmp_path / "a.csv").write_text("Sphere;Counts;Time (s)\n" + rows.replace("0in", "Bare", 1))
    (field,) = spheres.read_fields(tmp_path / "a.csv", SPHERES)
    expected = dose(counts, counts=True, times=3, training=TRAINING)
    assert repr(dose(field, training=TRAINING)) == repr(expected)
    assert "counts" not in dose(field, counts=False, training=TRAINING).spectrum.uncertainty
    with pytest.raises(pt.InputError, match="times: the readings have that column"):
        dose(field, times=3)


def test_responses_in_the_wrong_unit_or_shape_are_refused(tmp_path):
    for unit in ("eV", "keV"):
        with pytest.raises(pt.InputError, match="far below thermal"):
            neutron.Spectrometer(ENERGIES, RESPONSES, unit=unit)
    assert neutron.Spectrometer(ENERGIES / 100, RESPONSES).names == SPHERES.names
    with pytest.raises(pt.InputError, match="by name"):
        neutron.Spectrometer(ENERGIES, SPHERES.matrix)
    (tmp_path / "a.csv").write_text("E (MeV),1e-9,1e-6,1\n0in,3,2,1\n5in,1,2,3\n")
    with pytest.raises(pt.InputError, match="a row for each energy"):
        spheres.read_spectrometer(tmp_path / "a.csv")


def test_doses_that_share_a_range_share_a_finding():
    own = {
        name: neutron.DoseCoefficients([1e-8, 1e-3], [5.0, top])
        for name, top in [("a", 1), ("b", 9)]
    }
    result = dose(coefficients=own, training=TRAINING)
    (finding,) = [f for f in result.findings if f.numbers.get("dose") in own]
    assert "of b, and less of a," in finding.message
