"""Template fits of three classes to about 900 events, with templates of a million events each.
An ensemble includes drawing the data, drawing the templates anew where their statistics counts,
and Hesse's errors. The peer is a loop over iminuit, started at the truth as ours is.
"""

import numpy as np

import pertinent as pt
from benchmarks.harness import Race
from benchmarks.three_classes import TRUTH, counted, grid, simulate


def hand_written(counts, shapes):
    from iminuit import Minuit

    def cost(yields):
        mean = yields @ shapes
        return mean.sum() - counts @ np.log(mean + 1e-300)

    cost.errordef = Minuit.LIKELIHOOD
    return _minimised(Minuit(cost, np.full(3, 300.0)))


def with_template_statistics(counts, contents, edges):
    from iminuit import Minuit, cost

    shape = [len(axis) - 1 for axis in edges]
    likelihood = cost.Template(counts.reshape(shape), edges, contents.reshape(3, *shape))
    return _minimised(Minuit(likelihood, *np.full(3, 300.0)))


def _minimised(minuit):
    minuit.migrad()  # its default strategy ends with Hesse
    return np.array([minuit.values, minuit.errors])


def _loop(templates, count):
    rng, rows = np.random.default_rng(0), []
    mean = 300 * templates.shapes.sum(axis=0)
    for _ in range(count):
        counts = rng.poisson(mean).astype(float)
        if templates.has_statistics:
            contents = rng.poisson(templates.contents).astype(float)
            rows.append(with_template_statistics(counts, contents, templates.bins.edges))
        else:
            rows.append(hand_written(counts, templates.shapes))
    return np.array(rows)


def _same_ensemble(ours, theirs):
    noise = 5 * np.sqrt(2 / ours.n)
    return (
        np.all(np.abs(ours.mean - theirs[:, 0].mean(axis=0)) < noise * ours.spread)
        and np.allclose(ours.mean_error, theirs[:, 1].mean(axis=0), rtol=0.02)
        and not ours.failed
    )


def _same_fit(ours, theirs):
    values, errors = (np.array(list(each.values())) for each in (ours.values, ours.errors))
    close = np.all(np.abs(values - theirs[0]) < 0.1 * errors)
    return close and np.allclose(errors, theirs[1], rtol=0.02)


def races(rng):
    events = simulate(0.3, 1_000_000, rng)
    for statistics, bins, count, target in (
        (False, 20, 100, 2),
        (False, 20, 10_000, 15),
        (False, 64, 1000, 2),
        (True, 20, 100, 2),
        (True, 20, 10_000, 20),
    ):
        templates = pt.Templates.from_events(events, grid(bins), statistics=statistics)
        fit = pt.fit(counted(templates, rng), templates)
        yield Race(
            "Ensemble, template statistics" if statistics else "Ensemble, exact templates",
            f"{count:,} toys, {bins}×{bins} bins",
            lambda fit=fit, count=count: pt.ensemble(fit, count, truth=TRUTH, rng=0),
            "iminuit Template" if statistics else "iminuit, hand-written cost",
            lambda templates=templates, count=count: _loop(templates, count),
            _same_ensemble,
            target,
            most_megabytes=100,
        )
    for bins in (20, 64):
        templates = pt.Templates.from_events(events, grid(bins))
        data = counted(templates, rng)
        yield Race(
            "One fit, template statistics",
            f"{bins}×{bins} bins",
            lambda data=data, templates=templates: pt.fit(data, templates),
            "iminuit Template",
            lambda d=data, t=templates: with_template_statistics(
                d.values, t.contents, t.bins.edges
            ),
            _same_fit,
        )
