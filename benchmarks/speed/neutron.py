"""Sign-simplicity regression and sphere unfolding, against bssunfold at its default settings. The
two do not return the same numbers, so they agree when our error against the truth is at most 1.25
times theirs (curves: twice, since either error scatters by a fifth between samples, and
[validation](validation.md#neutron) compares their medians; perceptrons: when both halve the noise;
GRAVEL and MAXED: when they fold to the same readings; a dose: when theirs is within the width of
our interval). bssunfold needs minutes for the large surface, so it is stopped early there, and that
ratio is a lower limit. The perceptrons have the same layers, and on 600 groups SSR has a fixed
threshold. For a dose with intervals, bssunfold resamples 100 times. A curve of a million points is
set beside curves of 10,000, to show how time and memory grow.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import pertinent as pt
from benchmarks.harness import Command, Race
from pertinent import neutron, ssr, unfolding

SMOOTH = """
import sys
import numpy as np
from bssunfold.core import ssr_ne
x, y = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
print(*ssr_ne(x, y)[1])
"""

DOSE = """
import sys
import pandas as pd
from bssunfold import Detector
readings = pd.read_csv(sys.argv[1] + "/readings.csv", index_col=0)["reading"].to_dict()
detector = Detector(pd.read_csv(sys.argv[1] + "/response.csv"))
print(*detector.unfold_gravel(readings, calculate_errors=True, noise_level=0.02)["spectrum"])
"""


def races(rng):
    yield from _sign_tests(rng)
    yield from _curves(rng)
    yield from _surfaces(rng)
    yield from _perceptrons(rng)
    yield from _unfoldings(rng)
    yield from _doses(rng)
    with tempfile.TemporaryDirectory() as folder:
        yield from _commands(Path(folder), rng)


def _no_worse(truth, factor=1.25):
    return lambda ours, theirs: np.std(ours - truth) <= factor * np.std(theirs - truth)


def _sine(rng, n):
    x = np.sort(rng.uniform(0, 2 * np.pi, n))
    return x, 4 * np.sin(x) + rng.normal(size=n), 4 * np.sin(x)


def _sign_tests(rng):
    from bssunfold import core

    residuals = rng.normal(size=100)
    yield Race(
        "partial-sum test", "100 residuals", lambda: ssr.partial_sum_test(residuals).verdict,
        "bssunfold", lambda: core.partial_sum_valid(residuals, 0 * residuals),
        lambda verdict, valid: (verdict == "passed") == valid, 2,
    )  # fmt: skip


def _curves(rng):
    from bssunfold import core

    for n, target in (50, 2), (1000, 1000):
        x, y, truth = _sine(rng, n)
        yield Race(
            "SSR curve", f"{n:,} points", lambda x=x, y=y: ssr.curve(x, y).values,
            "bssunfold", lambda x=x, y=y: core.ssr_ne(x, y)[1], _no_worse(truth, 2), target,
        )  # fmt: skip
    x, y, truth = _sine(rng, 1_000_000)

    def in_pieces():
        pieces = zip(np.split(x, 100), np.split(y, 100), strict=True)
        return np.concatenate([ssr.curve(*piece).values for piece in pieces])

    yield Race(
        "SSR curve", "1,000,000 points", lambda: ssr.curve(x, y).values,
        "ourselves, on 100 pieces", in_pieces, _no_worse(truth), 1 / 3, most_megabytes=200,
    )  # fmt: skip


def _surfaces(rng):
    from bssunfold import core

    for n, sweeps, target in (100, 1000, 2), (5000, 30, 100):
        points = rng.uniform(-2, 2, (n, 2))
        truth = 3 * np.sin(points[:, 0]) * np.cos(points[:, 1])
        z = truth + rng.normal(size=n)
        yield Race(
            "SSR surface", f"{n:,} points", lambda p=points, z=z: ssr.surface(p, z).values,
            "bssunfold" + f", {sweeps} of its 1,000 sweeps" * (sweeps < 1000),
            lambda p=points, z=z, most=sweeps: core.ssr3d(p, z, iter=most).mu,
            _no_worse(truth), target,
        )  # fmt: skip


def _perceptrons(rng):
    from bssunfold import core

    for n, epochs in (100, 1000), (1000, 100):
        x, y, truth = _sine(rng, n)
        X = x[:, None]

        def ours(X=X, y=y, epochs=epochs):
            return ssr.perceptron(X, y, criterion="ps", epochs=epochs, rng=0).predict(X)

        def theirs(X=X, y=y, epochs=epochs):
            model = core.ssrmlp_train(X, y, max_iter=epochs, rng=0)
            return np.ravel(core.ssrmlp_predict(X, model))

        def agree(*answers, truth=truth):
            # Two random trainings differ by more than a quarter, so both must halve the noise.
            return all(np.std(answer - truth) < 0.5 for answer in answers)

        size = f"{n:,} samples, {epochs:,} epochs"
        yield Race("SSR perceptron", size, ours, "bssunfold", theirs, agree, 20)


def _field(rng, count, groups):
    """Invented spheres, a true spectrum, and readings with 2% noise."""
    logs = np.linspace(-9, 1.4, groups)
    responses = np.exp(-0.5 * ((logs - np.linspace(-9, 2, count)[:, None]) / 2) ** 2)
    spheres = neutron.Spectrometer(10**logs, {f"{i}in": row for i, row in enumerate(responses)})
    truth = neutron.physics_shapes(spheres.edges, 1, rng)[0]
    return spheres, truth, spheres.matrix @ truth * rng.normal(1, 0.02, count)


def _same_readings(matrix, ours, theirs):
    """The two stop at different χ², so they agree if they fold to within 2σ on average."""
    return np.sqrt(np.mean((matrix @ ours / (matrix @ theirs) - 1) ** 2)) < 0.04


def _unfoldings(rng):
    from bssunfold import core

    # On 600 groups, bssunfold's SSR refuses fewer than 13 readings.
    for count, groups, threshold in (10, 60, "auto"), (15, 600, 3):
        spheres, truth, readings = _field(rng, count, groups)
        problem = spheres.matrix, readings
        flat = np.full(groups, readings.sum() / spheres.matrix.sum())
        their_ssr = partial(core.solve_ssr, *problem, E_MeV=spheres.energies, fn=threshold)
        alike = partial(_same_readings, spheres.matrix)
        for method, theirs, agree, target in (
            (unfolding.SSR(threshold), their_ssr, _no_worse(truth), 100),
            (unfolding.GRAVEL(), partial(core.solve_gravel, *problem, flat), alike, 1),
            (unfolding.MAXED(), partial(core.solve_maxed, *problem, flat, 0.02), alike, 1),
        ):

            def ours(method=method, spheres=spheres, readings=readings):
                data = pt.Measurement(readings, pt.Independent(0.02, relative=True))
                response = pt.Response(spheres.matrix, truth_bins=spheres.edges)
                return pt.unfold(data, response, method).values

            yield Race(
                f"{type(method).__name__} unfolding", f"{count} readings, {groups} groups", ours,
                "bssunfold", lambda theirs=theirs: theirs()[0], agree, target,
            )  # fmt: skip


def _same_dose(result, spectrum):
    """Is the H*(10) of bssunfold's `spectrum`, scaled to the readings, near ours?"""
    spheres, dose = result.spectrometer, result.ambient_dose
    scale = result.readings.values.sum() / (spheres.matrix @ spectrum).sum()
    theirs = scale * spectrum @ neutron.ambient_coefficients().averaged(spheres.edges)
    return abs(theirs - dose.value) < dose.upper - dose.lower


def _doses(rng):
    from bssunfold import Detector

    spheres, _, values = _field(rng, 10, 60)
    readings = dict(zip(spheres.names, values, strict=True))
    responses = dict(zip(spheres.names, spheres.matrix, strict=True))
    detector = Detector({"E_MeV": spheres.energies, **responses})
    resampled = partial(detector.unfold_gravel, readings, calculate_errors=True, noise_level=0.02)
    yield Race(
        "dose with intervals", "10 readings, 60 groups",
        lambda: neutron.dose(readings, spheres, relative_error=0.02), "bssunfold, GRAVEL",
        lambda: resampled()["spectrum"], _same_dose,
    )  # fmt: skip


def _commands(folder, rng):
    def save(name, header, *columns):
        np.savetxt(folder / name, np.column_stack(columns), "%s", ",", header=header, comments="")
        return folder / name

    x, y, truth = _sine(rng, 100)
    file = save("points.csv", "x,y", x, y)
    yield Race(
        "`pertinent smooth`", "100 points", Command("-m", "pertinent", "smooth", file),
        "a script with bssunfold", Command("-c", SMOOTH, file),
        lambda _, theirs: _no_worse(truth)(ssr.curve(x, y).values, np.fromstring(theirs, sep=" ")),
    )  # fmt: skip
    spheres, _, readings = _field(rng, 10, 60)
    save("response.csv", ",".join(["E_MeV", *spheres.names]), spheres.energies, spheres.matrix.T)
    save("readings.csv", "sphere,reading", spheres.names, readings)
    (folder / "dose.toml").write_text(
        '[dose]\nresponse = "response.csv"\nreadings = "readings.csv"\nrelative_error = 0.02\n'
    )
    options = ("-o", folder / "out", "--no-report")
    yield Race(
        "`pertinent run`, a dose with intervals", "10 readings, 60 groups",
        Command("-m", "pertinent", "run", folder / "dose.toml", *options),
        "a script with bssunfold, GRAVEL", Command("-c", DOSE, folder),
        lambda _, theirs: _same_dose(
            pt.read(f"{folder}/out/result.json:dose"), np.fromstring(theirs, sep=" ")
        ),
    )  # fmt: skip
