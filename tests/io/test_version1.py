import runpy
from pathlib import Path

import numpy as np
import pytest

import pertinent as pt

STORED = Path(__file__).parent / "data" / "version1.json"


@pytest.fixture(scope="module")
def results():
    return pt.read(STORED)


def test_the_stored_results_give_the_numbers_that_they_gave(results):
    numbers = runpy.run_path(STORED.with_suffix(".py"))["numbers"](results)
    for name, expected in results["numbers"].items():
        np.testing.assert_allclose(numbers[name], expected, rtol=1e-5, err_msg=name)


def test_every_stored_result_can_be_shown_and_written_again(results, tmp_path):
    assert len(results) > 30
    pt.write(results, tmp_path / "again.json")
    again = pt.read(tmp_path / "again.json")
    assert {name: repr(result) for name, result in again.items()} == {
        name: repr(result) for name, result in results.items()
    }


def test_no_stored_name_is_private_or_a_module():
    text = STORED.read_text("utf-8")
    assert '"version": 1' in text[:50]
    assert (
        '"$record":"_' not in text and "pertinent.io" not in text and "pertinent.core" not in text
    )
