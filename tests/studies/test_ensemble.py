import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields

import numpy as np
import pytest
from scipy import stats

import pertinent as pt
from pertinent.core.status import Status
from pertinent.toys import Outcome


@dataclass
class Normal:
    """An analysis whose faults are known."""

    bias: float = 0.0
    error: float = 1.0
    unit: float = 1.0
    fail_above: float = np.inf
    batch_size: int = 500
    names = ("a", "b")

    @property
    def truth(self):
        return np.array([1e6, -2.0]) * self.unit

    def experiment(self, truth=None):
        return self

    def run(self, count, rng):
        noise = rng.standard_normal((count, 2))
        status = np.where(noise[:, 0] > self.fail_above, Status.NOT_CONVERGED, Status.OK)
        noise[noise[:, 0] < -self.fail_above] = np.nan
        estimates = self.truth + (noise + np.array([self.bias, 0])) * self.unit
        return Outcome(estimates, np.array([[self.error, 1]]) * self.unit, status)


def codes(result):
    return {finding.code for finding in result.findings}


def same(one, other):
    for field in fields(one):
        np.testing.assert_equal(getattr(one, field.name), getattr(other, field.name))


@pytest.mark.parametrize("unit", [1, 1e-38, 1e20])
def test_running_sums_equal_the_figures_of_the_kept_rows(unit):
    study = pt.ensemble(Normal(0.5, 0.8, unit, batch_size=70), 5001, rng=1)
    pulls = (study.estimates - study.truth) / study.errors
    assert study.estimates.shape == (5001, 2)
    assert study.bias / unit == pytest.approx(study.residuals.mean(axis=0) / unit, abs=1e-8)
    assert study.spread / unit == pytest.approx(study.estimates.std(axis=0, ddof=1) / unit)
    assert study.pull_mean == pytest.approx(pulls.mean(axis=0))
    assert study.pull_width == pytest.approx(pulls.std(axis=0, ddof=1))
    assert study.coverage_95 == pytest.approx((np.abs(pulls) < 1.959964).mean(axis=0))
    assert study.above[0, 0] == pytest.approx(stats.norm.sf(0.3), abs=0.02)
    assert study.below[0, 0] == pytest.approx(stats.norm.cdf(-1.3), abs=0.02)


def test_monte_carlo_errors_match_the_scatter_between_ensembles():
    studies = [pt.ensemble(Normal(batch_size=200), 400, rng=seed) for seed in range(300)]
    for figure in ("bias", "spread", "pull_mean", "pull_width", "coverage", "coverage_95"):
        scatter = np.std([getattr(study, figure) for study in studies])
        quoted = np.mean([study.mc_error[figure] for study in studies])
        assert scatter == pytest.approx(quoted, rel=0.1), figure
    assert sum(not study.verdict.startswith("Sound") for study in studies) <= 3


@pytest.mark.parametrize(
    ("analysis", "expected"),
    [
        (Normal(bias=0.05), set()),
        (Normal(bias=0.2), {"ensemble_bias", "ensemble_lopsided"}),
        (Normal(error=0.8), {"ensemble_errors_small", "ensemble_undercoverage"}),
        (Normal(error=1.3), {"ensemble_errors_large", "ensemble_overcoverage"}),
    ],
)
def test_the_verdict_names_the_fault(analysis, expected):
    study = pt.ensemble(analysis, 40_000, rng=0)
    assert codes(study) == expected
    assert study.verdict.startswith("Not sound" if expected else "Sound")
    assert all(finding.numbers["names"] == ("a",) for finding in study.findings)


def test_failures_are_counted_by_cause_and_the_rest_go_on():
    study = pt.ensemble(Normal(fail_above=2.5), 20_000, rng=0)
    assert set(study.failures) == {Status.NOT_CONVERGED.cause, Status.NOT_FINITE.cause}
    assert list(study.failures.values()) == pytest.approx([124, 124], abs=35)
    assert len(study.estimates) + study.failed == 20_000
    assert np.isfinite(study.pull_width).all()
    assert "ensemble_failures" in codes(study)


def test_nothing_is_claimed_when_all_fail():
    study = pt.ensemble(Normal(fail_above=-np.inf), 100, rng=0)
    assert study.failed == 100
    assert np.isnan([study.bias, study.coverage, study.pull_width]).all()
    assert "No verdict" in repr(study)


def test_memory_does_not_grow_with_the_number_of_toys():
    pt.ensemble(Normal(), 1)  # imports are not the toys' memory
    tracemalloc.start()
    study = pt.ensemble(Normal(batch_size=5000), 3_000_000, rng=0, keep=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert study.estimates.shape == (10, 2)
    assert study.pull_width == pytest.approx([1, 1], abs=0.002)
    assert peak < 5e6


def test_threads_give_the_serial_result():
    with ThreadPoolExecutor(3) as pool:
        parallel = pt.ensemble(Normal(fail_above=3, batch_size=40), 5000, rng=5, executor=pool)
    same(parallel, pt.ensemble(Normal(fail_above=3, batch_size=40), 5000, rng=5))


def test_a_run_without_a_seed_can_be_repeated():
    study = pt.ensemble(Normal(), 100)
    same(study, pt.ensemble(Normal(), 100, rng=study.seed))


class Interrupt(Exception):
    pass


def stop_half_way(done, total):
    if 2 * done >= total:
        raise Interrupt


@pytest.fixture
def counted(monkeypatch):
    sizes, run = [], Normal.run
    monkeypatch.setattr(Normal, "run", lambda self, n, rng: sizes.append(n) or run(self, n, rng))
    return sizes


@pytest.mark.parametrize("threads", [False, True])
def test_an_interrupted_run_goes_on_from_its_chunks(tmp_path, counted, threads):
    with pytest.raises(Interrupt):
        pt.ensemble(Normal(), 10_000, rng=0, checkpoint=tmp_path, progress=stop_half_way)
    counted.clear()
    with ThreadPoolExecutor(2) as pool:
        executor = pool if threads else None
        resumed = pt.ensemble(Normal(), 10_000, rng=0, checkpoint=tmp_path, executor=executor)
    assert counted.count(500) == 10
    same(resumed, pt.ensemble(Normal(), 10_000, rng=0))


@pytest.mark.parametrize(
    ("analysis", "n", "seed"),
    [(Normal(), 2000, 1), (Normal(fail_above=3), 2000, 0), (Normal(), 2100, 0)],
)
def test_chunks_of_another_run_are_never_used(tmp_path, analysis, n, seed):
    pt.ensemble(Normal(), 2000, rng=0, checkpoint=tmp_path)
    (first,) = tmp_path.iterdir()
    expected = pt.ensemble(analysis, n, rng=seed)
    same(pt.ensemble(analysis, n, rng=seed, checkpoint=tmp_path), expected)
    (second,) = set(tmp_path.iterdir()) - {first}
    for file in first.iterdir():
        file.replace(second / file.name)
    same(pt.ensemble(analysis, n, rng=seed, checkpoint=tmp_path), expected)


def test_damaged_and_pickled_chunks_are_run_again(tmp_path, counted):
    expected = pt.ensemble(Normal(), 2000, rng=0, checkpoint=tmp_path)
    cut, empty, pickled, _ = sorted(tmp_path.glob("*/*.npz"))
    cut.write_bytes(cut.read_bytes()[:300])
    empty.write_bytes(b"")
    with np.load(pickled) as stored:
        arrays = {name: stored[name] for name in stored}
    np.savez(pickled, **arrays | {"estimates": arrays["estimates"].astype(object)})
    counted.clear()
    same(pt.ensemble(Normal(), 2000, rng=0, checkpoint=tmp_path), expected)
    assert counted.count(500) == 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n": 0}, "whole number"),
        ({"n": 2.5}, "whole number"),
        ({"rng": -1}, "seed"),
        ({"executor": 4}, "ProcessPoolExecutor"),
        ({"checkpoint": "here"}, "seed"),
        ({"executer": None}, "Did you mean 'executor'"),
    ],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(pt.InputError, match=words):
        pt.ensemble(Normal(), **options)


def test_a_measurement_is_not_an_analysis():
    with pytest.raises(pt.InputError, match="Fit or an Unfolded"):
        pt.ensemble(pt.Measurement([1.0], [0.1]))
