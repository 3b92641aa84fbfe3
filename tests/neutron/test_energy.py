import numpy as np
import pytest

from pertinent import InputError, neutron

EDGES = np.array([1.0, 10.0, 1000.0])


def test_the_three_kinds_of_spectrum_agree():
    fluence = np.array([2.0, 6.0])
    for per, values in {
        "lethargy": fluence / np.log([10, 100]),
        "energy": fluence / [9, 990],
    }.items():
        spectrum = neutron.NeutronSpectrum(EDGES, values, per=per, unit="keV")
        np.testing.assert_allclose(spectrum.fluence, fluence)
        np.testing.assert_allclose(spectrum.regrouped([1e-3, 0.1, 1.0]), [5.0, 3.0])


def test_milli_is_not_mega():
    lowest = [
        neutron.NeutronSpectrum(EDGES, [1, 1], unit=unit).edges[0]
        for unit in ("meV", "MeV", "MEV", "mev")
    ]
    assert lowest == [1e-9, 1, 1, 1]


def test_coarse_responses_are_interpolated_in_lethargy():
    spheres = neutron.Spectrometer([1e-6, 1e-4, 1e-2], {"a": [1, 3, 5]})
    np.testing.assert_allclose(spheres.matrix[0], np.log10(spheres.energies) + 7)
    assert len(spheres.energies) == 17


def test_physics_shapes_keep_thermal_fluence_that_lies_below_the_grid():
    wide, cut = np.logspace(-10, 3, 14), np.logspace(-6, 3, 10)
    whole, lumped = neutron.physics_shapes(wide, 20), neutron.physics_shapes(cut, 20)
    np.testing.assert_allclose(whole.sum(axis=1), 1)
    np.testing.assert_allclose(lumped[:, 0], whole[:, :5].sum(axis=1))


@pytest.mark.parametrize(
    ("energies", "words"),
    [
        ([1e-3, 2e7], "right unit"),
        ([0, 1], "positive energies"),
        ([1, 1], "comes twice"),
        ([[1, 2], [3, 4]], "begin where"),
        ([1, 2, 3, 4], "2 energies, 3 edges"),
    ],
)
def test_bad_energies(energies, words):
    with pytest.raises(InputError, match=words):
        neutron.NeutronSpectrum(energies, [1, 1])
