import csv
import warnings

import numpy as np
import pytest
import uproot
import yaml

import pertinent as pt
from benchmarks.validation import releases
from pertinent.io import atomic, read_array, write_text

FORMATS = ["folder", "a.zip", "a.tar.gz", "a.root", "a.csv", "a.json"]
PLACES = {
    "nowhere": {},
    "points": {"x": [3.0, 1, 2, 7]},
    "columns": {"x": {"energy": [1.0, 2, 3, 4], "angle": [0.1, 0.2, 0.1, 0.2]}},
    "line": {"bins": [0, 1e-5, 2, 3, 1e22], "density": True},
    "open": {"bins": [-np.inf, 1, 2, 3, np.inf]},
    "grid": {"bins": {"p": [0, 1, 3], "q": [0, 2, 5]}},
    "boxes": {"bins": [[[0, 1], [0, 5]], [[1, 2], [0, 1]], [[1, 2], [1, 2]], [[1, 2], [2, 5]]]},
}


def measurement(place="line"):
    rng = np.random.default_rng(1)
    root = rng.normal(size=(4, 4))
    sources = {
        "stat": pt.Independent(rng.random(4) * 1e-39),
        "=odd: 'name', #1": pt.Independent(0.013, relative=True),
        "norm": pt.Shared(0.07, relative=True),
        "signed": pt.Shared(rng.normal(size=(4, 2)) * 1e-39, correlation=[[1, 0.3], [0.3, 1]]),
        "flux": pt.Matrix(root @ root.T * 1e-3, relative=True),
        "detector": pt.Matrix(root.T @ root * 1e-78),
    }
    smearing = pt.Smearing(rng.random((4, 4)), offset=rng.random(4) * 1e-40)
    return pt.Measurement(
        rng.random(4) * 1e-38, sources, smearing=smearing, unit="cm²", **PLACES[place]
    )


def assert_same(one, other):
    np.testing.assert_array_equal(one.values, other.values)
    for at in (None, 3 * one.values):
        np.testing.assert_allclose(
            one.covariance(at).dense(), other.covariance(at).dense(), rtol=1e-12
        )
    np.testing.assert_array_equal(one.predict(one.values).values, other.predict(one.values).values)
    assert one.density == other.density
    assert one.bins is None or one.bins.matches(other.bins)
    for name, column in one.columns.items():
        np.testing.assert_array_equal(column, other.columns[name])


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", FORMATS)
def test_round_trip(tmp_path, name, place):
    data = measurement(place)
    pt.write(data, tmp_path / name)
    back = pt.read(tmp_path / name)
    assert_same(data, back)
    assert list(back.uncertainty) == list(data.uncertainty) and back.unit == data.unit


@pytest.mark.parametrize("place", ["line", "grid", "columns"])
@pytest.mark.parametrize("name", ["folder", "a.csv"])
def test_the_plain_tables_alone_keep_plain_sources(tmp_path, name, place):
    pt.write(measurement(place), tmp_path / name)
    for record in tmp_path.rglob("*.pertinent.json"):
        record.unlink()
    assert_same(measurement(place), pt.read(tmp_path / name))


@pytest.fixture(scope="module")
def spectrum():
    return releases.unfolded()


@pytest.mark.parametrize("name", FORMATS)
def test_an_unfolded_spectrum_fits_as_in_memory(tmp_path, spectrum, name):
    assert releases.fit_change(spectrum, tmp_path / name) < 1e-10
    more = pt.read(
        tmp_path / name, sources={"lumi": {"shifts": 0.02, "relative": True}}, select="1:"
    )
    assert isinstance(more, pt.Unfolded) and "lumi" in more.uncertainty and len(more) == 7


def test_edited_numbers_win_over_the_record(tmp_path, spectrum):
    pt.write(spectrum, path := tmp_path / "a.csv")
    path.write_text(path.read_text().replace(repr(spectrum.values[0].item()), "123.0"))
    back = pt.read(path)
    assert back.values[0] == 123 and "record_not_used" in {
        finding.code for finding in back.findings
    }


def test_a_shared_shift_keeps_its_signs_and_digits(tmp_path):
    shift = np.array([1, -1]) * np.pi * 1e-38
    pt.write(pt.Measurement([1e-38, 2e-38], {"jes": pt.Shared(shift)}), tmp_path / "s")
    rows = yaml.safe_load((tmp_path / "s/data.yaml").read_text())["dependent_variables"][0][
        "values"
    ]
    assert [row["errors"][0]["symerror"] for row in rows] == shift.tolist()
    assert [row["value"] for row in rows] == [1e-38, 2e-38]
    assert pt.read(tmp_path / "s").uncertainty["jes"].shifts.ravel().tolist() == shift.tolist()


@pytest.mark.parametrize("name", ["folder", "a.zip", "a.tar.gz"])
def test_submissions_pass_the_validator(tmp_path, spectrum, name, monkeypatch):
    monkeypatch.setattr("pertinent.io.hepdata_writer._MOST_ELEMENTS", 30)
    everything = {place: measurement(place) for place in PLACES} | {
        "unfolded " * 9: spectrum,
        "counts/empty": pt.Measurement.counts([3, 0, 1]),
    }
    pt.write(
        everything,
        tmp_path / name,
        comment="Ours",
        keywords={"cmenergies": 13000, "observables": ["SIG"]},
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from hepdata_validator.full_submission_validator import FullSubmissionValidator

        validator = FullSubmissionValidator(autoload_remote_schemas=False)
        valid = validator.validate(
            **{"archive" if "." in name else "directory": str(tmp_path / name)}
        )
    assert valid, [m.message for each in validator.get_messages().values() for m in each]
    assert isinstance(pt.read(f"{tmp_path / name}:{('unfolded ' * 6).strip()}"), pt.Unfolded)


def test_root_and_csv_are_plain_to_other_programs(tmp_path):
    data = measurement("grid")
    pt.write(data, tmp_path / "a.root")
    with uproot.open(tmp_path / "a.root") as file:
        np.testing.assert_allclose(file["data"].errors().ravel(), data.errors)
        np.testing.assert_array_equal(file["data_covariance"].values(), data.covariance().dense())
        np.testing.assert_array_equal(file["data_smearing"].values(), data.smearing.matrix)
    pt.write(data, tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines())
    assert [float(row[header.index("error")]) for row in rows] == data.errors.tolist()
    assert not any(name.startswith("=") for name in header)


def test_nothing_is_lost_when_writing_fails(tmp_path):
    write_text(path := tmp_path / "a.json", "old")
    with pytest.raises(RuntimeError), atomic(path) as scratch:
        scratch.write_text("half")
        raise RuntimeError
    with pytest.raises(pt.InputError, match="cannot hold"):
        pt.write({"f": print}, path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_only_our_own_submission_is_replaced(tmp_path):
    pt.write({"old": measurement()}, tmp_path / "s")
    pt.write({"new": measurement()}, tmp_path / "s")
    assert not list(tmp_path.glob("s/old*"))
    (tmp_path / "s/notes.txt").write_text("mine")
    with pytest.raises(pt.InputError, match=r"notes\.txt"):
        pt.write(measurement(), tmp_path / "s")


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("s", "data true contents/{} limit"),
        ("s.csv", "true contents [{} limit]"),
        ("s.root", "data_true_{}"),
    ],
)
def test_readers_get_the_limits_of_the_true_contents(tmp_path, spectrum, name, item):
    pt.write(spectrum, tmp_path / name)
    limits = [read_array(f"{tmp_path / name}:{item.format(side)}") for side in ("lower", "upper")]
    np.testing.assert_array_equal(limits, spectrum.interval())


def test_to_hist():
    data = measurement("grid")
    histogram = data.to_hist()
    np.testing.assert_array_equal(histogram.values().ravel(), data.values)
    np.testing.assert_allclose(histogram.variances().ravel(), data.errors**2)
    assert histogram.axes["q"].edges.tolist() == [0, 2, 5]


@pytest.mark.parametrize("name", FORMATS)
def test_a_source_called_total_is_not_taken_for_the_sum(tmp_path, name):
    data = pt.Measurement([1.0, 2], 0.3).with_sources({"norm": pt.Shared(0.4)})
    pt.write(data, tmp_path / name)
    back = pt.read(tmp_path / name)
    assert list(back.uncertainty) == ["total", "norm"] and back.errors == pytest.approx(0.5)
    if name != "a.json":
        assert pt.read(tmp_path / name, scale=2).errors == pytest.approx(1)
