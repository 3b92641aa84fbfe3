"""Fits from arrays to values and errors, building the `Measurement` included. Peers get the same
start, and exact errors where they cannot follow the model; iminuit runs MIGRAD and HESSE, and
`curve_fit` has the shifts as hand-written nuisance parameters.
"""

import numpy as np
from scipy.optimize import curve_fit

import pertinent as pt
from benchmarks.harness import Race


def _answer(best):
    return np.array(list(best.values.values())), np.array(list(best.errors.values()))


def _agree(within):
    def agree(ours, theirs):
        count = len(ours[0])
        close = np.abs(ours[0] - theirs[0][:count]) < within * ours[1]
        return bool(close.all() and np.allclose(ours[1], theirs[1][:count], rtol=0.01 + within))

    return agree


def _minuit(cost, start):
    from iminuit import Minuit

    minuit = Minuit(cost, *start)
    minuit.migrad().hesse()
    return np.array(minuit.values), np.array(minuit.errors)


def _curve_fit(*arguments, **keywords):
    values, covariance = curve_fit(*arguments, absolute_sigma=True, **keywords)
    return values, np.sqrt(covariance.diagonal())


def _line(rng, size, target):
    x = np.linspace(1, 10, size)
    sigma = 0.1 * (x + 5)
    y = (x + 5) * (1 + 0.2 * rng.normal()) + sigma * rng.normal(size=size)

    def ours():
        sources = {"stat": pt.Independent(sigma), "norm": pt.Shared(0.2, relative=True)}
        return _answer(pt.fit(pt.Measurement(y, sources, x=x), "a * x + b"))

    def dense_irls():
        values = np.polyfit(x, y, 1, w=1 / sigma) * 1.01
        while True:
            shift = 0.2 * (values[0] * x + values[1])
            matrix = np.diag(sigma**2) + np.outer(shift, shift)
            new, errors = _curve_fit(lambda x, a, b: a * x + b, x, y, values, sigma=matrix)
            if np.all(np.abs(new - values) < 1e-4 * errors):
                return new, errors
            values = new

    job = "Line with a shared normalisation"
    return Race(
        job, f"{size:,} points", ours, "dense IRLS, curve_fit", dense_irls, _agree(1e-3), target
    )


def _million(rng):
    size = 1_000_000
    x = np.linspace(1, 10, size)
    shifts = 0.02 * np.cos(np.outer(x, np.arange(10)))
    y = (x + 5) * (1 + shifts @ rng.normal(size=10)) + rng.normal(size=size)

    def ours():
        sources = {"stat": pt.Independent(1.0), "shifts": pt.Shared(shifts, relative=True)}
        return _answer(pt.fit(pt.Measurement(y, sources, x=x), "a * x + b"))

    def woodbury():
        design, values = np.column_stack([x, np.ones(size)]), np.polyfit(x, y, 1)
        while True:
            columns = np.column_stack([design, shifts * (design @ values)[:, None]])
            inverse = np.linalg.inv(columns.T @ columns + np.diag([0, 0] + [1] * 10))
            new, errors = (inverse @ (y @ columns))[:2], np.sqrt(inverse.diagonal()[:2])
            if np.all(np.abs(new - values) < 1e-4 * errors):
                return new, errors
            values = new

    job, peer = "Line with 10 shifts", "bare NumPy IRLS"
    return Race(job, "1,000,000 points", ours, peer, woodbury, _agree(1e-3), 1 / 3, 900)


def _peaks(rng, size):
    x = np.linspace(0, 100, size)
    truth = np.column_stack(
        [rng.uniform(5, 10, 8), np.linspace(8, 92, 8), rng.uniform(2, 3, 8)]
    ).ravel()
    names = [f"{kind}{peak}" for peak in range(8) for kind in "ams"]
    formula = "1 + " + " + ".join(f"a{i} * exp(-0.5 * ((x - m{i}) / s{i})**2)" for i in range(8))

    def function(x, *parameters):
        total = 1.0
        for height, centre, width in zip(*[iter(parameters)] * 3, strict=True):
            total = total + height * np.exp(-0.5 * ((x - centre) / width) ** 2)
        return total

    shifts = 0.01 * np.cos(np.outer(x, np.arange(10)) * np.pi / 100)
    sigma = rng.uniform(0.1, 0.2, size)
    y = function(x, *truth) * (1 + shifts @ rng.normal(size=10)) + sigma * rng.normal(size=size)
    start = truth + np.tile([1.0, 0.5, 0.3], 8) * rng.uniform(-1, 1, 24)
    padded = np.append(start, np.zeros(10))

    def ours(model):
        sources = {"stat": pt.Independent(sigma), "shifts": pt.Shared(shifts, relative=True)}
        data = pt.Measurement(y, sources, x=x)
        return _answer(pt.fit(data, model, dict(zip(names, start, strict=True))))

    def residuals(_, *p):
        pulls = np.array(p[24:])
        return np.concatenate([(function(x, *p[:24]) * (1 + shifts @ pulls) - y) / sigma, pulls])

    def minuit():
        return _minuit(lambda p: np.sum(residuals(None, *p) ** 2), [padded])

    def scipy():
        return _curve_fit(residuals, None, np.zeros(size + 10), padded)

    for kind, model in (("formula", formula), ("function", function)):
        job, points = f"24 parameters and 10 shifts, as a {kind}", f"{size:,} points"
        yield Race(job, points, lambda m=model: ours(m), "curve_fit", scipy, _agree(0.1))
        yield Race(job, points, lambda m=model: ours(m), "iminuit", minuit, _agree(0.1), 10)


def _decay(rng, size):
    edges = np.linspace(0, 5, size + 1)
    counts = rng.poisson(-50 * size * np.diff(np.exp(-edges)))
    x, sigma = edges[1:], np.full(size, 0.05)
    y = 3 * np.exp(-x) + sigma * rng.normal(size=size)
    start = {"a": 40.0 * size, "b": 1.2}

    def binned():
        return _answer(pt.fit(pt.Measurement.counts(counts, bins=edges), "a * exp(-x / b)", start))

    def minuit():
        from iminuit.cost import ExtendedBinnedNLL

        cost = ExtendedBinnedNLL(counts, edges, lambda x, a, b: -a * b * np.exp(-x / b))
        return _minuit(cost, list(start.values()))

    def plain():
        return _answer(pt.fit(pt.Measurement(y, sigma, x=x), "a * exp(-x / b)", {"a": 2, "b": 1.2}))

    def scipy():
        return _curve_fit(lambda x, a, b: a * np.exp(-x / b), x, y, [2, 1.2], sigma=sigma)

    yield Race(
        "Exponential, Poisson counts", f"{size:,} bins", binned, "iminuit", minuit, _agree(0.1)
    )
    yield Race(
        "Exponential, plain errors", f"{size:,} points", plain, "curve_fit", scipy, _agree(0.01)
    )


def _dense(rng, size):
    x = np.linspace(0, 5, size)
    matrix = 0.05**2 * (np.eye(size) + np.exp(-np.abs(x - x[:, None])))
    y = 3 * np.exp(-x) + np.linalg.cholesky(matrix) @ rng.normal(size=size)
    start = {"a": 2.0, "b": 1.2}

    def ours():
        return _answer(pt.fit(pt.Measurement(y, matrix, x=x), "a * exp(-x / b)", start))

    def scipy():
        return _curve_fit(lambda x, a, b: a * np.exp(-x / b), x, y, [2, 1.2], sigma=matrix)

    def lepage():
        import gvar
        import lsqfit

        gvar.switch_gvar()  # or every call would add to one global covariance
        best = lsqfit.nonlinear_fit(
            data=(x, y, matrix), fcn=lambda x, p: p[0] * np.exp(-x / p[1]), p0=[2.0, 1.2]
        )
        gvar.restore_gvar()
        return best.pmean, best.psdev

    job, points = "Exponential, dense covariance", f"{size:,} points"
    yield Race(job, points, ours, "curve_fit", scipy, _agree(0.01))
    yield Race(job, points, ours, "lsqfit", lepage, _agree(0.01))


def _profiles(rng, size):
    x, sigma = np.linspace(0, 5, size), 0.05
    shifts = [0.1, 0.02, 0.02] * np.cos(np.outer(x, np.arange(3)) / 2)
    y = 3 * np.exp(-x) * (1 + shifts @ rng.normal(size=3)) + sigma * rng.normal(size=size)

    def fitted():
        data = pt.Measurement(y, {"stat": sigma, "shifts": pt.Shared(shifts, relative=True)}, x=x)
        return pt.fit(data, "a * exp(-x / b)", {"a": 2, "b": 1.2})

    def minimised():
        from iminuit import Minuit

        def cost(p):
            residual = (y - p[0] * np.exp(-x / p[1]) * (1 + shifts @ p[2:])) / sigma
            return residual @ residual + p[2:] @ p[2:]

        return Minuit(cost, [2, 1.2, 0, 0, 0]).migrad()

    def intervals():
        best = fitted()
        return np.array([best.interval(name) for name in "ab"])

    def minos():
        errors = minimised().minos(0, 1).merrors.values()
        return np.array([(e.min + e.lower, e.min + e.upper) for e in errors])

    def extent(points):
        return np.column_stack([points.min(axis=0), points.max(axis=0)])

    def alike(ours, theirs):
        return bool(np.all(np.abs(ours - theirs) < 0.01 * np.diff(ours)))

    points = f"{size:,} points"
    yield Race("Fit with 3 shifts, and 2 intervals", points, intervals, "iminuit", minos, alike)
    yield Race(
        "Fit with 3 shifts, and a contour of 48 points",
        points,
        lambda: extent(fitted().contour("a", "b")),
        "iminuit",
        lambda: extent(minimised().mncontour(0, 1, cl=0.6827, size=48)),
        alike,
    )


def races(rng):
    yield _line(rng, 20, 1)
    yield _line(rng, 200, 1)
    yield _line(rng, 2000, 100)
    yield _million(rng)
    for size in (316, 5000):
        yield from _peaks(rng, size)
    for size in (20, 200, 20_000):
        yield from _decay(rng, size)
    for size in (20, 200, 2000):
        yield from _dense(rng, size)
    for size in (20, 200, 2000):
        yield from _profiles(rng, size)
