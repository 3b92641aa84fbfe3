import pytest

from benchmarks.unfolding_reference import differences


@pytest.mark.parametrize(
    "name", ["p1_plain", "p3_nonsquare_weighted", "p4_fakes_background", "p5_correlated"]
)
def test_matches_the_established_programs(shared, name):
    found = list(differences(shared / "reference/unfolding" / f"{name}.json"))
    assert len(found) > 40
    for method, settings, quantity, gap in found:
        assert gap < (1e-9 if method == "iterative_bayes" else 1e-8), (method, settings, quantity)
