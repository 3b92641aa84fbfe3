import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import pertinent as pt
from pertinent.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data/releases/microboone_ccinc_2d_universes"


@pytest.mark.parametrize(
    ("case", "prepare"),
    [
        ("with_ac", None),
        ("without_ac", lambda data, model: data),
        ("without_ac_quantile_mapped", pt.mitigation.quantile_map),
        ("without_ac_reordered", pt.mitigation.reorder),
    ],
)
def test_the_papers_fits(folder, case, prepare):
    sets = json.loads((folder.parent / "expected.json").read_text())["sets"]
    expected = sets[folder.name]["Emu_costheta"]["fits"][case]
    with np.load(folder / "universes_380.npz") as file:
        keys = {"nominal": file["nominal"], "centre": file["prior_centre"], "method": "sample"}
        model = pt.Universes(file["parameters"], file["predictions"], **keys)
        smearing = None if prepare else file["regularization"]
        data = pt.Measurement(file["data"], file["covariance"] * 1e-76, smearing=smearing)
    best = pt.fit(prepare(data, model) if prepare else data, model)
    result = pt.diagnose(best)
    ours = {
        "chi2_nominal": result.chi2,
        "chi2_postfit": result.postfit_chi2,
        "largest_postfit_mode": result.postfit.largest,
        "sidak_p": result.postfit.p_value,
        "first_four_dials": list(best.values.values())[:4],
        "first_four_errors": list(best.errors.values())[:4],
        "postfit_sum_over_data_sum": result.totals[0].ratio,
    }
    for key, value in expected.items():
        np.testing.assert_allclose(ours[key], value, rtol=1e-6, err_msg=key)


def test_nuisance_files_in_an_analysis(folder, tmp_path):
    (tmp_path / "a.toml").write_text(
        '[universes]\nfile = "universes_iter1_*.root"\nonly = ["MaCCQE"]'
    )
    arguments = ["run", tmp_path / "a.toml", "-o", tmp_path, "--data", folder, "--no-report"]
    run = CliRunner().invoke(main, list(map(str, arguments)))
    assert run.exit_code == 0, run.output
    model = pt.read(tmp_path / "result.json")["universes"]
    assert (model.names, model.predictions.shape) == (("MaCCQE",), (10, 69))


def test_the_worked_case(folder, tmp_path):
    path = EXAMPLES / "microboone/analysis.toml"
    arguments = ["run", path, "-o", tmp_path, "--data", folder, "--no-report"]
    run = CliRunner().invoke(main, list(map(str, arguments)))
    assert run.exit_code == 0, run.output
    results = pt.read(tmp_path / "result.json")
    sound, spoiled = results["diagnosis with A_C"], results["diagnosis without A_C"]
    assert (round(sound.chi2, 3), sound.verdict) == (63.553, "consistent")
    assert spoiled.verdict == "normalisation puzzle"
    assert {"mode_tension", "tension_grew", "nominal_offset"} <= {f.code for f in spoiled.findings}


def test_the_manuals_reading_of_nuisances_files(folder, tmp_path, monkeypatch):
    page = (EXAMPLES.parent / "docs/tuning.md").read_text(encoding="utf-8")
    for name in ("universes_iter1_london.root.throws.root", "regularization_matrix.root"):
        shutil.copy(folder / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "read.py").write_text(page.split("```python")[1].split("```")[0])
    names = runpy.run_path("read.py", {"pt": pt})
    data, model = names["data"], names["model"]
    with np.load(folder / "universes_380.npz") as file:
        np.testing.assert_allclose(data.values, file["data"])
        np.testing.assert_allclose(data.smearing.matrix, file["regularization"])
        np.testing.assert_allclose(model.centre, file["prior_centre"][[0, 2]])
        np.testing.assert_allclose(model.nominal, file["nominal"])
    assert pt.fit(data, model).ndf == 69
