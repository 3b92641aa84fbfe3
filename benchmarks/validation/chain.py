"""The examples, written by `pertinent example` and run by `pertinent run`."""

import tempfile
from pathlib import Path

import pertinent as pt
from benchmarks.harness import SHARED, Command, Figure


def results(name, *options):
    with tempfile.TemporaryDirectory() as folder:
        Command("-m", "pertinent", "example", name, folder)()
        Command("-m", "pertinent", "run", folder, "--no-report", *options)()
        return pt.read(Path(folder, "out/result.json"))


def figures():
    demo = results("demo")
    fit, toys = demo["fit"], demo["ensemble"]
    truth = {"m1": 0.8, "m2": 1.5, "w1": 0.2, "w2": 0.2}
    worst = max(abs(fit.values[name] - value) / fit.errors[name] for name, value in truth.items())
    yield Figure(
        "Demo: peaks' places and widths, from the truth",
        "within 3σ",
        f"at most {worst:.1f}σ",
        worst < 3,
    )
    low, high = toys.pull_width.min(), toys.pull_width.max()
    met = low > 0.9 and high < 1.1
    yield Figure(
        "Demo: pull widths of unfolding and fit", "1 ± 0.1", f"{low:.2f} to {high:.2f}", met
    )
    if not SHARED.is_dir():
        return
    t2k = results("t2k", "--data", SHARED / "data/releases/t2k_onoffaxis_2023")
    chi2 = f"{t2k['diagnose'].chi2:.2f}"
    yield Figure("T2K on/off-axis: χ² of the nominal prediction", "158.72", chi2, chi2 == "158.72")
    reactor = results("reactor", "--data", SHARED / "data/fits/reactor")
    for name, expected in (("average", "0.94778 ± 0.00875"), ("as published", "0.94641 ± 0.00874")):
        ours = f"{reactor[name].values['ratio']:.5f} ± {reactor[name].errors['ratio']:.5f}"
        yield Figure(f"21 reactor rates: {name}", expected, ours, ours == expected)
