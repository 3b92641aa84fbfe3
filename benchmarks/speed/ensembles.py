"""Template fits of three classes to about 900 events, with templates of a million events each.
An ensemble includes drawing the data, drawing the templates anew where their statistics counts,
and Hesse's errors. The peer is a loop over iminuit, started at the truth as ours is.
"""

import numpy as np

import pertinent as pt
from benchmarks.harness import Race
from benchmarks.template_peers import hand_written, iminuit_template
from benchmarks.three_classes import TRUTH, counted, grid, simulate


def _loop(templates, count):
    rng, rows = np.random.default_rng(0), []
    mean = 300 * templates.shapes.sum(axis=0)
    for _ in range(count):
        counts = rng.poisson(mean).astype(float)
        if templates.has_statistics:
            contents = rng.poisson(templates.contents).astype(float)
            rows.append(iminuit_template(counts, contents, templates.bins.edges))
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
        (True, 64, 200, 2),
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
    for bins in (5, 20, 64):
        yield from _single_fits(events, bins, rng)
    for count in (1000, 100_000, 1_000_000):
        some = {name: each[:count] for name, each in events.items()}
        yield Race(
            "Templates from events",
            f"3 × {count:,} events, 20×20 bins",
            lambda some=some: pt.Templates.from_events(some, grid(20)).contents,
            "numpy.histogramdd",
            lambda some=some: [np.histogramdd(e, grid(20))[0].ravel() for e in some.values()],
            np.array_equal,
            1 / 3,
        )


def _single_fits(events, bins, rng):
    exact, sampled = (
        pt.Templates.from_events(events, grid(bins), statistics=known) for known in (False, True)
    )
    data = counted(exact, rng)
    yield Race(
        "One fit, exact templates",
        f"{bins}×{bins} bins",
        lambda: pt.fit(data, exact),
        "iminuit, hand-written cost",
        lambda: hand_written(data.values, exact.shapes),
        _same_fit,
    )
    yield Race(
        "One fit, template statistics",
        f"{bins}×{bins} bins",
        lambda: pt.fit(data, sampled),
        "iminuit Template",
        lambda: iminuit_template(data.values, sampled.contents, sampled.bins.edges),
        _same_fit,
    )
