"""Checks, scans and comparisons, in Python and through the command."""

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import pertinent as pt
from benchmarks.unfolding_panel import line, panel
from pertinent.cli import main
from pertinent.unfolding import SVD, BinByBin, IterativeBayes, LearnedPrior, LeastSquares, Tikhonov

CASE = line(lambda x: np.exp(-x), lambda x: np.exp(-2 * x) + 0.5 * x**4, 20_000, 0.08, 8, 16)
DATA = CASE.data(np.random.default_rng(0))


def codes(result):
    return {finding.code for finding in result.findings}


def test_an_unbiased_method_closes_and_passes_the_bottom_line():
    checks = pt.check_unfolding(
        pt.unfold(DATA, CASE.response, LeastSquares()), {"true": CASE.truth}
    )
    for name, closure in checks.closures.items():
        np.testing.assert_allclose(closure.values, closure.truth)
        assert checks.bottom_lines[name].unsmeared <= checks.bottom_lines[name].reco
    expected = CASE.response.fold(CASE.truth)
    assert checks.bottom_lines["true"].reco == pytest.approx(
        np.sum((DATA.values - expected) ** 2 / expected)
    )
    assert not checks.findings


def test_bin_by_bin_closes_only_on_its_own_simulation():
    checks = pt.check_unfolding(pt.unfold(DATA, CASE.response, BinByBin()), {"true": CASE.truth})
    assert np.abs(checks.closures["simulation"].pulls).max() < 1e-9
    assert np.abs(checks.closures["true"].pulls).max() > 2
    line = checks.bottom_lines["true"]
    assert line.smeared <= line.reco < line.unsmeared
    assert codes(checks) == {"bottom_line"}


def test_too_strong_a_penalty_and_another_detector_are_found():
    assert "no_closure" in codes(
        pt.check_unfolding(pt.unfold(DATA, CASE.response, Tikhonov(1.0, "slope")))
    )
    other = CASE.response.changed(matrix=0.8 * CASE.response.matrix)
    checks = pt.check_unfolding(pt.unfold(DATA, CASE.response), responses={"lossy": other})
    assert checks.closures["lossy"].inside < 0.2 and "reweighted_closure" in codes(checks)


def test_a_scan_trades_bias_for_spread():
    result = pt.unfold(DATA, CASE.response, IterativeBayes(4))
    scan = pt.scan_strength(result, [1, 4, 200], truth=CASE.truth, n=300, rng=0)
    bias, spread = np.transpose([(p.bias, p.spread) for p in scan.performances])
    assert np.all(np.diff(bias) < 0) and np.all(np.diff(spread) > 0) and scan.best == 4
    exact = pt.Measurement.counts(CASE.response.fold(CASE.truth))
    error = pt.unfold(exact, CASE.response, IterativeBayes(1)).values - CASE.truth
    assert bias[0] == pytest.approx(
        np.sqrt(np.mean(error**2 / CASE.truth) / CASE.truth.mean()), rel=0.03
    )
    assert scan.performances[0].error_coverage < 0.5 < scan.performances[0].coverage


def test_a_comparison_goes_on_without_the_methods_that_refuse():
    compared = pt.compare_unfoldings(
        DATA, CASE.response, [LeastSquares(), SVD(), SVD(9)], n=80, rng=0
    )
    assert compared.best == "SVD()" and list(compared.refused) == ["SVD(rank=9)"]
    np.testing.assert_array_equal(
        compared.results["SVD()"].values, pt.unfold(DATA, CASE.response, SVD()).values
    )


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matched = np.round(CASE.response.matrix * 1e5 * CASE.response.simulated)
    generated = np.round(1e5 * CASE.response.simulated)
    np.savez("mc.npz", matched=matched, generated=generated, up=np.round(1.02 * matched))
    np.savetxt("data.csv", DATA.values, header="counts", comments="")
    return pt.Response.from_counts(matched, generated=generated)


def test_the_command_gives_what_python_does_with_all_studies(files):
    line = "unfold data.csv mc.npz:matched --generated mc.npz:generated --counts --toys 8 -o out"
    done = CliRunner().invoke(main, [*line.split(), "-m", "bayes", "-s", "iterations=3"])
    assert done.exit_code == 0, done.output
    results = pt.read("out/result.json")
    np.testing.assert_allclose(
        results["unfold"].errors, pt.unfold(DATA, files, IterativeBayes(3)).errors
    )
    assert results["unfold.scan"].used == 3 and len(results["unfold.comparison"].results) == 10
    assert "simulation" in results["unfold.checks"].closures


def test_the_analysis_file_takes_backgrounds_and_alternatives(files, tmp_path):
    (tmp_path / "analysis.toml").write_text(f"""
        [[data]]
        file = "data.csv"
        counts = true
        [[data]]
        name = "cosmics"
        values = {[20.0] * 16}
        errors = {[3.0] * 16}
        [[response]]
        matched = "mc.npz:matched"
        generated = "mc.npz:generated"
        truth_bins = {{ low = 0, high = 1, count = 8 }}
        [[response]]
        name = "up"
        matched = "mc.npz:up"
        generated = "mc.npz:generated"
        [unfold]
        method = {{ kind = "Tikhonov", strength = 0.01, bias = "mc.npz:generated" }}
        background = "cosmics"
        alternatives.efficiency = "up"
        rebin = [0, 0.5, 1]
        normalise = true
    """)
    done = CliRunner().invoke(main, ["run", "analysis.toml", "-o", "out", "--no-report"])
    assert done.exit_code == 0, done.output
    result = pt.read("out/result.json")["unfold"]
    assert list(result.uncertainty) == ["stat", "background", "response", "efficiency"]
    whole = pt.unfold(DATA, files, Tikhonov(0.01, bias=files.simulated), background=20.0).values
    assert result.values[0] == pytest.approx(whole[:4].sum() / whole.sum(), rel=1e-3)


def test_the_example_recovers_its_generator_and_exports_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, ["example", "unfold-2d", "."]).exit_code == 0
    file = tmp_path / "analysis.toml"
    file.write_text(file.read_text().replace("scan = true\ncompare = true\n", ""))
    done = CliRunner().invoke(main, ["run", "analysis.toml", "-o", "out", "--no-report"])
    assert done.exit_code == 0, done.output
    result = pt.read("out/result.json")["unfold"]
    (pt_low, y_low), (pt_high, y_high) = result.bins.low.T, result.bins.high.T
    power = 2.7 + 0.4 * (y_low + (y_high - y_low) * np.linspace(0.005, 0.995, 100)[:, None])
    shares = np.mean((pt_low / 50) ** -power - (pt_high / 50) ** -power, axis=0)
    truth = 600_000 / 2.6 * shares / (pt_high - pt_low)
    common = result.covariance(sources=["luminosity", "energy scale"]).diagonal()
    assert np.mean((result.values - truth) ** 2 / (result.band.variance - common)) < 2
    np.testing.assert_allclose(pt.read("out/hepdata").errors, result.errors)


def test_a_grid_is_drawn_in_slices():
    case = panel()["two dimensions"]
    result = pt.unfold(case.data(np.random.default_rng(0)), case.response)
    edges = result.bins.edges
    halves = result.rebin((edges[0][[0, 3, 7]], edges[1])).per_width()
    top, _ = pt.plot.unfolded(halves, ax=Figure().subplots())
    drawn = [bars.lines[0].get_ydata() for bars in top.containers]
    np.testing.assert_allclose(np.ravel(drawn), halves.values)


def test_a_chi2_that_needs_the_smearing_is_not_shown_as_a_number():
    fine = line(lambda x: np.exp(-x), lambda x: np.exp(-2 * x), 5000, 0.08, 40, 20)
    shapes = np.exp(-np.outer(np.linspace(0.5, 3, 20), np.linspace(0, 1, 40)))
    data = fine.data(np.random.default_rng(0))
    checks = pt.check_unfolding(pt.unfold(data, fine.response, LearnedPrior(shapes)))
    assert all(each.singular and not each.passed for each in checks.bottom_lines.values())
    assert [row[-1] for row in checks.summary().rows] == ["none"] * len(checks.closures)
    assert "none" not in str(pt.check_unfolding(pt.unfold(DATA, CASE.response, LeastSquares())))
