import numpy as np
import pytest

from pertinent import InputError
from pertinent.io import spheres

CLEAN = "E_MeV,2in,8in\n0.001,1.5,0.5\n0.0015,1.25,0.75\n0.002,1,1\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "table.csv"
        path.write_text(text)
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "Responses of our set\nEnergy (eV);2in;8in\n2000;1;1\n\n1500;1,25;0,75\n1000;1,5;0,5\n",
        "2in (cm2)\t8in (cm2)\tE [keV]\n1.5\t0.5\t1\n1.25\t0.75\t1.5\n1\t1\t2\n",
        "E_MeV,2in,8in,Remarks\n0.001,1.5,0.5,checked\n0.0015,1.25,0.75,\n0.002,1,1,new\n",
        "# energy/MEV 2in 8in\n1e-3 1.5 0.5\n1.5e-3 1.25 0.75\n2e-3 1 1\n",
    ],
)
def test_responses_as_users_save_them(saved, text):
    clean, other = (spheres.read_spectrometer(saved(one)) for one in (CLEAN, text))
    assert other.names == clean.names
    np.testing.assert_allclose(other.edges, clean.edges)
    np.testing.assert_allclose(other.matrix, clean.matrix)


def test_the_energy_unit_is_never_guessed(saved):
    with pytest.raises(InputError, match="is not given"):
        spheres.read_spectrometer(saved(CLEAN.replace("E_MeV", "E")))
    with pytest.raises(InputError, match="is given as MeV and eV"):
        spheres.read_spectrometer(saved(CLEAN), "eV")
    assert spheres.read_spectrometer(saved(CLEAN.replace("E_MeV", "E")), "keV").edges[0] < 1e-6


@pytest.mark.parametrize(
    ("text", "errors", "relative"),
    [
        ("sphere,rate\n2in,10\n8in,20\n", None, None),
        ("2in,10\n8in,20\n", None, None),
        ("2in 10 1\n8in 20 2\n", [1, 2], None),
        ("Sphere;Uncertainty;Rate\n2 in;0,5;10\n8 in;2;20\n", [0.5, 2], None),
        ("sphere,rate,error (%)\n2in,10,1\n8in,20,2\n", None, [0.01, 0.02]),
        ("sphere,rate,error\n2in,10,1%\n8in,20,2%\n", None, [0.01, 0.02]),
        ("sphere,rate,rel_err\n2in,10,0.01\n8in,20,0.02\n", None, [0.01, 0.02]),
        ("place,2 IN,8 IN\ndoor,10,20\n", None, None),
    ],
)
def test_readings_as_users_save_them(saved, text, errors, relative):
    known = spheres.read_spectrometer(saved(CLEAN))
    (field,) = spheres.read_fields(saved(text), known)
    assert known.rows(field.readings) == [0, 1]
    found = [column and list(column.values()) for column in field[:3]]
    assert found == [[10, 20], errors, relative]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sphere,rate\n2in,10\n9in,20\n", "Unknown detector '9in'"),
        ("2in,8in,9in\n1,2,3\n", "Unknown detector '9in'"),
        ("sphere,rate\n2in,10\n2 in,20\n", "same detector"),
        ("sphere,rate,seconds\n2in,10,60\n8in,20,90\n", "Keep one of readings"),
        ("sphere,counts,time (s)\n2in,10,60 s\n8in,20,90 s\n", "line 2.*'60 s'"),
        ("sphere,counts,time\n2in,10,60\n8in,20,90\n", r"'time \(s\)'"),
        ("2in,8in\n1,2\n3,4\n5,lost\n", "line 4.*'lost'"),
    ],
)
def test_ambiguous_readings_are_refused(saved, text, words):
    known = spheres.read_spectrometer(saved(CLEAN))
    with pytest.raises(InputError, match=words):
        spheres.read_fields(saved(text), known)


@pytest.mark.parametrize(
    ("header", "seconds"), [("seconds", 1), ("Live time (min)", 60), ("t_h", 3600), ("time/s", 1)]
)
def test_counts_may_come_with_their_times(saved, header, seconds):
    known = spheres.read_spectrometer(saved(CLEAN))
    (field,) = spheres.read_fields(saved(f"sphere,{header},Counts\n2in,6,10\n8in,9,20\n"), known)
    assert field.readings == {"2in": 10, "8in": 20}
    assert field.times == {"2in": 6 * seconds, "8in": 9 * seconds}


def test_a_detector_under_another_name_does_not_pass_for_a_label(saved):
    known = spheres.read_spectrometer(saved("E_MeV,0in,2in,8in\n1,1,2,3\n1.5,3,2,1\n"))
    with pytest.raises(InputError, match=r"Unknown detector 'naked'.*`labels`"):
        spheres.read_fields(saved("naked,2in,8in\n5,10,20\n"), known)
    (field,) = spheres.read_fields(saved("depth,2in,8in\n5,10,20\n"), known, ["Depth"])
    assert field.labels == {"depth": "5"}


def test_the_compendium_is_normalised(shared):
    spectra = spheres.read_spectra(shared / "data/neutron/trs403_spectra.csv", "t4-14*")
    np.testing.assert_allclose(spectra.fluence.sum(axis=1), 1, atol=0.005)
