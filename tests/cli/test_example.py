from pathlib import Path

import numpy as np
import pytest

import pertinent as pt
from pertinent.analysis import examples
from pertinent.analysis.document import load


@pytest.mark.parametrize("name", examples.catalogue())
def test_every_example_is_listed_and_valid(cli, name):
    example = examples.catalogue()[name]
    assert f"{example.title}" in cli("example").stdout
    assert all(load(file).entries for file in example.analyses)


def test_an_edited_file_is_not_replaced(cli):
    assert cli("example", "reactor", "mine").exit_code == 0
    assert cli("example", "reactor", "mine").exit_code == 0
    Path("mine/analysis.toml").write_text("edited")
    assert "would replace" in cli("example", "reactor", "mine").stderr
    assert Path("mine/analysis.toml").read_text() == "edited"
    assert "Did you mean 'demo'?" in cli("example", "demmo").stderr


def results(cli, name, *options):
    cli("example", name)
    done = cli("run", name, "--no-report", *options)
    assert done.exit_code == 0, done.stderr
    return pt.read(f"{name}/out/result.json")


def test_the_demo_finds_the_true_peaks_with_honest_errors(cli):
    found = results(cli, "demo")
    fit = found["fit"]
    for name, truth in {"m1": 0.8, "m2": 1.5, "w1": 0.2, "w2": 0.2}.items():
        assert abs(fit.values[name] - truth) < 3 * fit.errors[name]
    assert found["ensemble"].pull_width == pytest.approx(1, abs=0.1)


def test_t2k(cli, shared):
    found = results(cli, "t2k", "--data", shared / "data/releases/t2k_onoffaxis_2023")
    assert (found["diagnose"].chi2, found["diagnose"].ndf) == (pytest.approx(158.72, abs=5e-3), 70)
    data = found["release"]
    nominal, weights = data.columns["nominal"], np.linalg.inv(np.asarray(data.covariance()))
    by_hand = nominal @ weights @ data.values / (nominal @ weights @ nominal)
    assert found["errors fixed"].values["norm"] == pytest.approx(by_hand)
    assert "outside_data" in [finding.code for finding in found["errors fixed"].findings]
    assert found["errors scale"].values["norm"] == pytest.approx(1, abs=0.07)


def test_reactor(cli, shared):
    average = results(cli, "reactor", "--data", shared / "data/fits/reactor")["average"]
    assert average.values["ratio"] == pytest.approx(0.94778, abs=5e-6)
    assert average.errors["ratio"] == pytest.approx(0.00875, abs=5e-6)
