"""Sign-simplicity regression and sphere unfolding, against bssunfold at its default settings.

The two do not return the same numbers, so they agree when our error against the truth is at most
1.25 times theirs. bssunfold needs minutes for the large surface, and is run once. The perceptrons
make 100 epochs with the same layers. A curve of a million points is raced against a running
median, to show its memory.
"""

import numpy as np

import pertinent as pt
from benchmarks.harness import Race
from pertinent import neutron, ssr, unfolding


def races(rng):
    yield from _curves(rng)
    yield from _unfoldings(rng)
    yield from _perceptrons(rng)
    yield from _surfaces(rng)


def _no_worse(truth):
    return lambda ours, theirs: np.std(ours - truth) <= 1.25 * np.std(theirs - truth)


def _sine(rng, n):
    x = np.sort(rng.uniform(0, 2 * np.pi, n))
    return x, 4 * np.sin(x) + rng.normal(size=n), 4 * np.sin(x)


def _curves(rng):
    from bssunfold import core
    from scipy.ndimage import median_filter

    for n, target in (100, 2), (1000, 1000):
        x, y, truth = _sine(rng, n)
        yield Race(
            "SSR curve", f"{n:,} points", lambda x=x, y=y: ssr.curve(x, y).values,
            "bssunfold", lambda x=x, y=y: core.ssr_ne(x, y)[1], _no_worse(truth), target,
        )  # fmt: skip
    x, y, truth = _sine(rng, 1_000_000)
    yield Race(
        "SSR curve", "1,000,000 points", lambda: ssr.curve(x, y).values,
        "a running median, which is only its start", lambda: median_filter(y, 23),
        _no_worse(truth), 0.0, most_megabytes=200,
    )  # fmt: skip


def _surfaces(rng):
    from bssunfold import core

    for n, target in (200, 2), (5000, 100):
        points = rng.uniform(-2, 2, (n, 2))
        truth = 3 * np.sin(points[:, 0]) * np.cos(points[:, 1])
        z = truth + rng.normal(size=n)
        yield Race(
            "SSR surface", f"{n:,} points", lambda p=points, z=z: ssr.surface(p, z).values,
            "bssunfold", lambda p=points, z=z: core.ssr3d(p, z).mu, _no_worse(truth), target,
        )  # fmt: skip


def _perceptrons(rng):
    from bssunfold import core

    for n in (100, 1000):
        x, y, truth = _sine(rng, n)
        X = x[:, None]

        def ours(X=X, y=y):
            return ssr.perceptron(X, y, criterion="ps", epochs=100, rng=0).predict(X)

        def theirs(X=X, y=y):
            return np.ravel(core.ssrmlp_predict(X, core.ssrmlp_train(X, y, max_iter=100, rng=0)))

        yield Race(
            "SSR perceptron", f"{n:,} samples", ours, "bssunfold", theirs, _no_worse(truth), 20
        )


def _unfoldings(rng):
    from bssunfold import core

    for count, groups in (10, 60), (10, 600):
        logs = np.linspace(-9, 1.4, groups)
        edges = 10 ** np.linspace(-9.1, 1.5, groups + 1)
        matrix = np.exp(-0.5 * ((logs - np.linspace(-9, 2, count)[:, None]) / 2) ** 2)
        truth = neutron.physics_shapes(edges, 1, rng)[0]
        readings = matrix @ truth * rng.normal(1, 0.02, count)

        def ours(matrix=matrix, edges=edges, readings=readings):
            data = pt.Measurement(readings, pt.Independent(0.02, relative=True))
            return pt.unfold(data, pt.Response(matrix, truth_bins=edges), unfolding.SSR()).values

        def theirs(matrix=matrix, logs=logs, readings=readings):
            return core.solve_ssr(matrix, readings, E_MeV=10**logs)[0]

        size = f"{count} readings, {groups} groups"
        yield Race("SSR unfolding", size, ours, "bssunfold", theirs, _no_worse(truth), 100)
