import json
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module

import numpy as np
import pytest

import pertinent as pt
from benchmarks.validation import releases
from pertinent.core.records import Record
from pertinent.io import stored
from pertinent.io.stored_names import HOME_OF, descendants, is_storable


def assert_equal(one, other):
    if isinstance(one, Record):
        one = one.stored()
        assert type(one) is type(other)
        for field in fields(one):
            assert_equal(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, Mapping):
        assert list(one) == list(other)
        assert_equal(list(one.values()), tuple(other.values()))
    elif isinstance(one, tuple | list):
        for pair in zip(one, other, strict=True):
            assert_equal(*pair)
    else:
        np.testing.assert_array_equal(one, other)


def test_results_come_back_whole_and_still_work(tmp_path):
    spectrum = releases.unfolded()
    fit = pt.fit(spectrum, "a * exp(-x / b)", {"a": 2000, "b": 1})
    results = {
        "unfolded": spectrum,
        "fit": fit,
        "diagnosis": pt.diagnose(spectrum, fit),
        "toys": pt.ensemble(fit, 20, rng=0),
    }
    pt.write(results, tmp_path / "r.json")
    back = pt.read(tmp_path / "r.json")
    assert_equal(results, back)
    assert back["fit"].interval("b") == pytest.approx(fit.interval("b"))
    np.testing.assert_array_equal(
        pt.read(f"{tmp_path}/r.json:unfolded").interval(), spectrum.interval()
    )


def test_awkward_values():
    array = np.array([np.nan, np.inf, -0.0, 5e-324])
    content = {
        "$ref": {"$array": None, "": (True, "χ²\0", 2**70, -np.inf, np.float32(0.1), np.nan)},
        "arrays": [
            array,
            array,
            np.arange(10**6) / 7,
            np.array(["a", "bc"]),
            np.zeros((0, 3), ">i2"),
            np.array(1.5),
            np.eye(2, dtype=bool),
        ],
    }
    text = stored.dumps(content)
    json.loads(text, parse_constant=pytest.fail)
    back = stored.loads(text, "t")
    assert_equal(content, back)
    assert back["arrays"][0] is back["arrays"][1] and not back["arrays"][0].flags.writeable


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "Upgrade"),
        ('"Measurement"', '"Popen"', "does not know"),
        ('"density"', '"densty"', "damaged"),
        ("3.5", "4.5", "checksum"),
        ('"float64"', '"object"', "damaged"),
        ('"pertinent"', '"other"', "did not write"),
        ("null", "[" * 200 + "]" * 200, "nested"),
        ("null", "[" * 200_000, "nested"),
    ],
    ids=lambda text: text[:12],
)
def test_damage_is_refused(old, new, message):
    with pytest.raises(pt.InputError, match=message):
        stored.loads(stored.dumps(pt.Measurement([3.5], 1.0)).replace(old, new, 1), "t")


def test_only_our_records_are_written():
    @dataclass(frozen=True)
    class Mine(Record):
        size: int

    with pytest.raises(pt.InputError, match="Mine"):
        stored.dumps(Mine(1))


def test_each_record_can_be_found_by_its_name():
    for module in pkgutil.walk_packages(pt.__path__, "pertinent."):
        if module.name.split(".")[1] not in ("__main__", "analysis", "cli", "plot", "report"):
            import_module(module.name)
    kinds = {kind for kind in descendants(Record) if is_storable(kind)}
    homes = sorted((k.__name__, k.__module__) for k in kinds if not k.__name__.startswith("_"))
    assert homes == sorted(HOME_OF.items()), "correct the table in io/stored_names.py"


@pytest.mark.parametrize("name", ["this", "this.s", "pertinent.cli", "InputError", "Files"])
def test_a_name_in_a_file_is_never_imported(name):
    text = stored.dumps(pt.Measurement([3.5], 1.0)).replace("Measurement", name)
    before = set(sys.modules)
    with pytest.raises(pt.InputError, match="does not know"):
        stored.loads(text, "t")
    assert set(sys.modules) == before


def test_indenting_a_file_does_no_harm():
    text = json.dumps(json.loads(stored.dumps(pt.Measurement([3.5], 1.0))), indent=2)
    assert stored.loads(text, "t").values == [3.5]
