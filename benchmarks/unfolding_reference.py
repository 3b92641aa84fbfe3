"""Our results beside those that RooUnfold, TUnfold, Wiener-SVD and PyUnfold return."""

import json

import numpy as np

import pertinent as pt
from pertinent.unfolding import SVD, IterativeBayes, Tikhonov, WienerSVD


def differences(path):
    """For one reference file: (method, settings, quantity, largest difference / largest value)."""
    problem = json.loads(path.read_text())
    given = {name: np.array(value) for name, value in problem["inputs"].items()}
    response = pt.Response.from_counts(
        given["matched"],
        missed=given["missed"],
        fakes=given["fakes"],
        matched_variance=given["matched_sumw2"],
        missed_variance=given["missed_sumw2"],
        fakes_variance=given["fakes_sumw2"],
        scale=float(given["mc_scale"]),
        truth_bins=given["truth_edges"],
        reco_bins=given["reco_edges"],
    )
    data = pt.Measurement(given["data"], {"stat": given["data_cov"]})
    background = pt.Measurement(given["background"], np.sqrt(given["background_var"]))
    for entry in problem["results"]:
        settings = entry["settings"]
        if settings.get("fakes") == "extra_truth_bin":
            continue
        method = _method(entry["method"], settings, response)
        result = pt.unfold(data, response, method, background=background)
        ours = {
            "values": result.values,
            "cov": result.covariance(sources=["stat", "background"]),
            "cov_mc": result.covariance(sources="response"),
            "A_C": result.smearing.matrix,
            **result.details,
        }
        if entry["method"] == "tikhonov":
            moved = result.values - method.bias
            ours["penalty"] = method.strength**2 * np.sum((np.diff(moved, 2) / 2) ** 2)
            residual = given["data"] - result.refolding.prediction
            ours["chi2_data"] = residual @ np.linalg.solve(given["V"], residual)
        for name, theirs in (entry | entry.get("independent", {})).items():
            if name in ours:
                # An unregularised square problem has a χ² and a penalty of zero.
                size = max(np.abs(theirs).max(), 1.0 if np.ndim(theirs) == 0 else 0.0)
                gap = np.abs(np.asarray(ours[name]) - theirs).max() / size
                yield entry["method"], settings, name, gap


def _method(name, settings, response):
    if name == "iterative_bayes":
        start = "flat" if settings["prior"] == "flat" else "simulation"
        return IterativeBayes(settings["iterations"], start)
    if name == "tikhonov":
        return Tikhonov(settings["tau"], bias=settings["bias_scale"] * response.simulated)
    return SVD(settings["k"]) if name == "svd" else WienerSVD(**settings)
