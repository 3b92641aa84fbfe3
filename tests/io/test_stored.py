import ast
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest

import pertinent as pt
from benchmarks.validation import releases
from pertinent.core.records import Record
from pertinent.io import stored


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
    trees = (ast.parse(path.read_text("utf-8")) for path in Path(pt.__file__).parent.rglob("*.py"))
    classes = [node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    records = {"Record"}
    for _ in range(6):
        found = [c.name for c in classes if records & {ast.unparse(base) for base in c.bases}]
        records.update(found)
    assert [name for name, count in Counter(found).items() if count > 1] == []
