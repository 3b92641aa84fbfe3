import numpy as np
import pytest

from pertinent import InputError, ssr


def test_quantiles_match_the_reference(ssr_reference):
    for row in ssr_reference("statistics")["quantiles"]:
        assert ssr.run_quantile(row["n"]) == row["K"]
        ours = [ssr.partial_sum_quantile(row["n"], length) for length in row["lengths"]]
        np.testing.assert_allclose(ours, row["F"], atol=1e-9)


def test_statistics_match_the_reference(ssr_reference):
    for case in ssr_reference("statistics")["cases"]:
        residuals, theirs = np.subtract(case["y"], case["mu"]), case["sisireg"]
        assert [ssr.largest_sum(residuals, length) for length in range(1, 11)] == theirs["M"]
        tests = ssr.sign_tests(residuals)
        assert (tests.run.verdict != "failed") == theirs["run_test"]
        assert (tests.partial_sum.verdict != "failed") == theirs["partial_sum_test"]


def test_skipping_lengths_never_changes_the_verdict():
    rng = np.random.default_rng(0)
    verdicts = []
    for n in rng.integers(50, 400, 80):
        residuals = rng.normal(size=n) + rng.uniform(0, 0.8) * np.sin(np.arange(n) / 20)
        fails = any(
            ssr.largest_sum(residuals, length) > ssr.partial_sum_quantile(n, length)
            for length in range(5, n // 5 + 1)
        )
        verdicts.append(ssr.partial_sum_test(residuals).verdict)
        assert verdicts[-1] == ("failed" if fails else "passed")
    assert len(set(verdicts)) == 2


@pytest.mark.parametrize("test", [ssr.run_test, ssr.partial_sum_test])
def test_untestable_exactly_where_the_worst_pattern_would_pass(test):
    for n in range(1, 70):
        worst, best = test(np.ones(n)).verdict, test((-1.0) ** np.arange(n)).verdict
        assert (worst, best) in {("failed", "passed"), ("untestable", "untestable")}
    assert test(np.ones(5)).verdict == "untestable"
    assert test(np.ones(50)).verdict == "failed"


def test_a_zero_ends_a_run_and_a_failure_names_the_stretch():
    assert ssr.run_test([1] * 6 + [0] + [1] * 6).verdict == "passed"
    (finding,) = ssr.sign_tests([1, -1, *[1] * 9, -1]).findings
    assert (finding.code, finding.numbers["start"], finding.numbers["length"]) == ("sign_run", 2, 9)


def test_flat_stretches_and_rounding_are_no_extrema():
    assert ssr.count_extrema([0, 1, 0, 1, 0]) == 3
    assert ssr.count_extrema([3, 2, 1, 1 + 1e-15, 1, 0]) == 0
    assert ssr.count_extrema(1 + 2e-16 * np.array([0, 1, 0, 1])) == 0


def test_nan_is_refused():
    with pytest.raises(InputError, match="bin 1"):
        ssr.sign_tests([1, np.nan])
