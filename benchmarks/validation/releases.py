"""Sixteen public releases, each opened by its file in examples/releases. The bin count, sum, trace
and χ² are compared with values computed from the files by other code. The audit's warnings must be
exactly those that the release's documented flaws bear out. Each trap is then provoked by leaving
out or misusing the key that avoids it.
"""

import json
import tempfile
import tomllib
from pathlib import Path

import numpy as np

import pertinent as pt
from benchmarks.harness import SHARED, Figure
from pertinent.io import Files
from pertinent.io.reading import read_from

RELEASES = SHARED / "data" / "releases"
EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "releases"
_THROWS = "nominal/MicroBooNE_CC1Mu0pNp_XSec_XpEMuCosThetaMu_nu_"
_JOINT = "T2K_OnOffAxis_CC0pi_CH_XSec_2DPcos_joint_"
_NORMALISED, _NEGATIVE = "normalisation_constraint", "negative_eigenvalue"

# Set, entry of expected.json, changes to the example's keys (None removes one), and the warnings.
ENTRIES = [
    ("microboone_ccinc_2d_universes", "Emu_costheta", {}, set()),
    ("microboone_ccinc_3d", "all", {}, {"singular_covariance"}),
    ("microboone_ncpi0", "all", {}, {_NEGATIVE, "singular_covariance"}),
    ("microboone_ccinc_2019", "all", {}, {"quoted_errors_differ"}),
    ("t2k_cc0pi_2016", "total_text", {}, {_NEGATIVE, "covariance_at_data"}),
    (
        "t2k_cc0pi_2016",
        "total_root",
        {
            "file": "t2k_cc0pi_2016/T2K_CC0PI_2DPmuCosmu_Data.root:datahist",
            "covariance": "analysis1_totcov",
        },
        {"error_scale"},
    ),
    (
        "t2k_cc0pi_2016",
        "shapeSystematics",
        {"covariance": "covariance_shapeSystematics_analysisI.txt"},
        set(),
    ),
    (
        "t2k_cc0pi_2016",
        "statisticUncertainty",
        {"covariance": "covariance_statisticUncertainty_analysisI.txt"},
        set(),
    ),
    (
        "t2k_cc0pi_2016",
        "fluxNormalizationSystematics",
        {"covariance": "covariance_fluxNormalizationSystematics_analysisI.txt"},
        {_NEGATIVE, "singular_covariance"},
    ),
    ("t2k_cc0pi_2016_hepdata", "analysis_i", {}, set()),
    ("t2k_cc0pi_2020_carbon_oxygen", "reg_O_then_C", {}, set()),
    (
        "t2k_cc0pi_2020_carbon_oxygen",
        "noreg_O_then_C",
        {
            "file": "t2k_cc0pi_2020_carbon_oxygen/cc0pi_xsec_O-C-ratio_noreg.txt",
            "covariance": "covmatrix_noreg.root:covmatrixOeCbin",
        },
        set(),
    ),
    ("t2k_cc0pi_2020_nu_antinu", "numu_then_antinumu", {}, set()),
    ("t2k_onoffaxis_2023", "csv", {}, set()),
    (
        "t2k_onoffaxis_2023",
        "root",
        {
            "file": f"t2k_onoffaxis_2023/onoffaxis_xsec_data.root:{_JOINT}data",
            "covariance": f"{_JOINT}COV",
        },
        set(),
    ),
    ("minerva_qelike_2d", "x_index_fastest", {}, set()),
    ("minerva_hydrogen", "Q2", {}, set()),
    ("minerva_ccqe_2013", "numu", {}, set()),
    (
        "minerva_ccqe_2013",
        "joint",
        {"file": "minerva_ccqe_2013/Q2QE_joint_data.txt", "correlation": "Q2QE_joint_covar.txt"},
        set(),
    ),
    (
        "minerva_ccqe_2013",
        "shape",
        {
            "file": "minerva_ccqe_2013/Q2QE_numu_data_SHAPE.txt",
            "correlation": "Q2QE_numu_covar_SHAPE.txt",
            "density": False,
        },
        {"normalised_but_not_singular"},
    ),
    ("miniboone_cc1pi0", "total", {}, {_NEGATIVE}),
    (
        "miniboone_cc1pi0",
        "systematic",
        {"sources": None, "errors": "table 4", "correlation": "table 5"},
        {_NEGATIVE, "singular_covariance"},
    ),
    ("hepdata_belle_2017", "four_tables", {}, set()),
    ("hepdata_atlas_ttbar", "normalized_mtt_8TeV", {}, {"quoted_errors_differ"}),
    (
        "hepdata_atlas_ttbar",
        "absolute_mtt_8TeV",
        {"file": "hepdata_atlas_ttbar:Table 10", "covariance": "Table 22"},
        {"quoted_errors_differ"},
    ),
    (
        "hepdata_atlas_ttbar",
        "normalized_mtt_8TeV_stat",
        {"covariance": "Table 28"},
        {"correlation_as_covariance", _NEGATIVE, _NORMALISED},
    ),
    (
        "hepdata_cms_ttbar_2d",
        "yt_ptt_stat",
        {"sources": {"stat": {"correlation": "Table 6"}, "sys": False}},
        {_NORMALISED},
    ),
]

# Set, the trap, the changes that walk into it, and the finding that must say so.
TRAPS = [
    ("microboone_ccinc_2d_universes", "covariance times 1e76", {"scale": None}, "error_scale"),
    ("microboone_ccinc_2d_universes", "no A_C", {"smearing": None}, "smearing_missing"),
    ("microboone_ccinc_3d", "no A_C", {"smearing": None}, "smearing_missing"),
    ("microboone_ncpi0", "no A_C", {"smearing": None}, "smearing_missing"),
    ("microboone_ccinc_2019", "no smearing", {"smearing": None}, "smearing_missing"),
    *(
        (
            name,
            "transposed matrix",
            {"smearing": {"matrix": matrix, "transpose": True, "rows": rows}},
            "smearing_transposed",
        )
        for name, matrix, rows in [
            ("microboone_ccinc_2d_universes", "regularization_matrix.root", None),
            ("microboone_ccinc_3d", "MicroBooNE_CCInc3D_Ac", None),
            ("microboone_ncpi0", "MicroBooNE_NCpi0_Ac", None),
            ("microboone_ccinc_2019", "smearing_matrix", "0:42"),
        ]
    ),
    ("t2k_cc0pi_2016", "flux evaluated at the data", {}, "covariance_at_data"),
    (
        "t2k_cc0pi_2016",
        "TH2Poly times 1e-38",
        {
            "file": "t2k_cc0pi_2016/T2K_CC0PI_2DPmuCosmu_Data.root:datapoly",
            "covariance": "analysis1_totcov",
        },
        "error_scale",
    ),
    (
        "t2k_cc0pi_2020_carbon_oxygen",
        "values alone scaled",
        {"scale": 1e-39, "covariance_scale": 1},
        "error_scale",
    ),
    ("minerva_qelike_2d", "empty bins", {}, "empty_bins"),
    ("minerva_qelike_2d", "order of bins unstated", {"fastest": None}, "order_inferred"),
    ("minerva_qelike_2d", "wrong order of bins", {"fastest": "y"}, "quoted_errors_differ"),
    ("minerva_hydrogen", "covariance in 1e-80", {"covariance_scale": None}, "error_scale"),
    (
        "minerva_hydrogen",
        "the same, no errors quoted",
        {"covariance_scale": None, "quoted": None},
        "error_scale",
    ),
    (
        "minerva_ccqe_2013",
        "correlations called covar",
        {"correlation": None, "covariance": "Q2QE_numu_covar.txt"},
        "correlation_as_covariance",
    ),
    ("hepdata_belle_2017", "slight asymmetry", {}, "rounded_asymmetry"),
    (
        "hepdata_atlas_ttbar",
        "singular correlations",
        {"covariance": None, "sources": {"stat": {"correlation": "Table 28"}, "sys": False}},
        _NORMALISED,
    ),
    (
        "hepdata_cms_ttbar_2d",
        "percentages without a sign",
        {"percent": None, "sources": None},
        "error_scale",
    ),
    ("hepdata_cms_ttbar_2d", "one-sided shifts", {}, "one_sided_errors"),
    ("hepdata_cms_ttbar_2d", "normalised", {}, _NORMALISED),
]


def opened(name, changes=None):
    """The measurement of an example file, after `changes` to its keys."""
    keys = tomllib.loads((EXAMPLES / f"{name}.toml").read_text())["data"] | (changes or {})
    with Files([RELEASES]) as files:
        return read_from(files, keys.pop("file"), keys)


def alarms(data):
    """The codes of the audit's warnings and errors."""
    return {f.code for f in pt.audit(data) if f.severity != "info"}


def deviation(name, entry, data):
    """The largest relative difference from the expected count, sum, trace and trace of A_C."""
    expected = json.loads((RELEASES / "expected.json").read_text())["sets"][name][entry]
    stored_unit = 1e4 if name == "minerva_hydrogen" else 1
    ours = {
        "n_bins": len(data),
        "sum_values": data.values.sum(),
        "trace_cov": (data.errors**2).sum() * stored_unit,
    }
    if "ac_trace" in expected:
        ours["ac_trace"] = np.trace(data.smearing.matrix)
    return max(abs(value / expected[key] - 1) for key, value in ours.items())


def chi2_pairs():
    """Each χ² of a prediction that the reference has: its name, ours, and the reference's."""
    sets = json.loads((RELEASES / "expected.json").read_text())["sets"]
    t2k, name = sets["t2k_onoffaxis_2023"], "microboone_ccinc_2d_universes"
    inclusive = sets[name]["Emu_costheta"]
    root = next(changes for _, entry, changes, _ in ENTRIES if entry == "root")
    with Files([RELEASES]) as files:
        nominal = files.array(f"{name}/universes_iter1_london.root.throws.root:{_THROWS}MC") * 1e38
        cases = [
            (
                "T2K on/off-axis, CSV",
                opened("t2k_onoffaxis_2023"),
                files.array("t2k_onoffaxis_2023/xsec_data_mc.csv:nominal_mc"),
                t2k["csv"]["chi2_nominal_mc"],
            ),
            (
                "T2K on/off-axis, ROOT",
                opened("t2k_onoffaxis_2023", root),
                files.array(root["file"].removesuffix("data") + "MC"),
                t2k["root"]["chi2_nominal_mc_as_stored"],
            ),
            (
                "MicroBooNE 2-D, with A_C",
                opened(name),
                nominal,
                inclusive["chi2_nominal_data_cov_only"],
            ),
            (
                "MicroBooNE 2-D, without",
                opened(name, {"smearing": False}),
                nominal,
                inclusive["chi2_nominal_data_cov_only_no_ac"],
            ),
        ]
    for what, data, prediction, expected in cases:
        yield what, data.covariance().chi2(data.values - data.predict(prediction).values), expected


def unfolded():
    """A spectrum unfolded from counts, with a normalisation that follows the model."""
    from pertinent.unfolding import IterativeBayes

    rng = np.random.default_rng(9)
    edges = np.linspace(0, 3, 9)
    true = rng.exponential(1.0, 40_000)
    response = pt.Response.from_events(
        true,
        true + rng.normal(0, 0.2, true.size),
        truth_bins=edges,
        reco_bins=np.linspace(0, 3, 13),
    )
    seen = rng.exponential(1.1, 3_000) + rng.normal(0, 0.2, 3_000)
    data = pt.Measurement.counts(np.histogram(seen, np.linspace(0, 3, 13)))
    return pt.unfold(
        data.with_sources({"norm": pt.Shared(0.1, relative=True)}), response, IterativeBayes(4)
    )


def fit_change(spectrum, path):
    """The largest relative change of a fit's numbers, when its data go through a file."""
    pt.write(spectrum, path)
    fits = [
        pt.fit(data, "a * exp(-x / b)", {"a": 2000, "b": 1}) for data in (spectrum, pt.read(path))
    ]
    before, after = (np.array([*f.values.values(), *f.errors.values(), f.chi2]) for f in fits)
    return np.abs(after / before - 1).max()


def figures():
    spectrum = unfolded()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("submission", "s.zip", "s.root", "s.csv", "s.json"):
            change = fit_change(spectrum, Path(folder) / name)
            what = (
                f"Unfold, write {Path(name).suffix or 'HEPData'}, read and fit: change in the fit"
            )
            yield Figure(what, "under 1e-10", f"{change:.1g}", change < 1e-10)
    if not RELEASES.is_dir():
        return
    for name in dict.fromkeys(row[0] for row in ENTRIES):
        rows = [
            (entry, opened(name, changes), codes)
            for n, entry, changes, codes in ENTRIES
            if n == name
        ]
        worst = max(deviation(name, entry, data) for entry, data, _ in rows)
        lines = len((EXAMPLES / f"{name}.toml").read_text().splitlines())
        right = all(alarms(data) == codes for _, data, codes in rows)
        ours = f"{worst:.0e}; {lines} lines; {', '.join(sorted(alarms(rows[0][1]))) or 'clean'}"
        expected = f"under 1e-9; 10 lines; {', '.join(sorted(rows[0][2])) or 'clean'}"
        yield Figure(
            f"{name}: count, sum and trace; length; warnings",
            expected,
            ours,
            worst < 1e-9 and lines <= 10 and right,
        )
    for what, ours, expected in chi2_pairs():
        yield Figure(
            f"χ², {what}", f"{expected:.7g}", f"{ours:.7g}", abs(ours / expected - 1) < 1e-6
        )
    found = sum(
        code in {f.code for f in pt.audit(opened(name, changes))}
        for name, _, changes, code in TRAPS
    )
    yield Figure("Traps that the audit names", str(len(TRAPS)), str(found), found == len(TRAPS))
