"""One ensemble for each value of a setting."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, Seed, divide
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import FitError, InputError, listed, unknown
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.studies.ensemble import ensemble, seed_of
from pertinent.toys.result import Ensemble

MOST_VALUES = 1000
_MOST_NAMED = 6

# The heading of each figure, and its format.
FIGURES = {
    "relative_bias": ("bias / spread", "+z.3f"),
    "spread": ("spread", ".4g"),
    "mean_error": ("mean error", ".4g"),
    "total_error": ("total error", ".4g"),
    "pull_mean": ("pull mean", "+z.3f"),
    "pull_width": ("pull width", ".3f"),
    "coverage": ("68% coverage", ".1%"),
    "coverage_95": ("95% coverage", ".1%"),
}


class Series(NamedTuple):
    """One figure of one quantity along the scan, with its Monte Carlo errors."""

    variant: str
    quantity: str
    values: Array
    errors: Array


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Displayed, Record):
    """`ensembles[i][j]` is the `Ensemble` of `variants[j]` with the `setting` at `values[i]`.

    Values that were not numbers are kept as text.
    """

    setting: str
    values: tuple[float | str, ...]
    variants: tuple[str, ...]
    ensembles: tuple[tuple[Ensemble, ...], ...]
    findings: tuple[Finding, ...]

    @property
    def quantities(self) -> tuple[str, ...]:
        """The names that all the ensembles have; none if they differ or are many, as bins are."""
        names, *others = (study.names for row in self.ensembles for study in row)
        few = len(names) <= _MOST_NAMED and all(other == names for other in others)
        return names if few else ()

    def series(self, figure: str) -> list[Series]:
        """One of `FIGURES`, for each variant and quantity.

        Without common `quantities` there is one, ``"all"``: the mean of coverages, and the root
        mean square of anything else.
        """
        if figure not in FIGURES:
            raise unknown("figure", figure, FIGURES)
        found = []
        for column, variant in enumerate(self.variants):
            each = [_figure(row[column], figure) for row in self.ensembles]
            if not self.quantities:
                each = [_overall(pair, figure) for pair in each]
            for index, name in enumerate(self.quantities or ("all",)):
                found.append(Series(variant, name, *np.array(each)[:, :, index].T))
        return found

    def table(self, figures: Iterable[str] = FIGURES) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text, with a column for each of `figures`."""
        columns = {figure: self.series(figure) for figure in figures}
        count, several = len(self.quantities) or 1, len(self.variants) > 1
        header = [self.setting, *["variant"] * several, "of", *(FIGURES[f][0] for f in columns)]
        rows = []
        for line, first in enumerate(self.series("spread")):
            for index, value in enumerate(self.values):
                study = self.ensembles[index][line // count]
                numbers = [(columns[f][line].values[index], FIGURES[f][1]) for f in columns]
                rows.append([
                    _label(value),
                    *[first.variant] * several,
                    first.quantity if self.quantities else f"all {len(study.names)}",
                    *("–" if np.isnan(x) else format(x, form) for x, form in numbers),
                    f"{study.failed:,}",
                    _judgement(study, first.quantity if self.quantities else None),
                ])  # fmt: skip
        return [*header, "failed", "verdict"], rows

    def summary(self) -> Summary:
        size = f"{self.ensembles[0][0].n:,} pseudo-experiments at each value"
        table = self.table(("relative_bias", "spread", "pull_width", "coverage"))
        return Summary(f"Scan of {self.setting}", [size], *table, self.findings)


def _label(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _judgement(study: Ensemble, name: str | None) -> str:
    if study.verdict.startswith("No verdict"):
        return "none"
    faults = [f for f in study.findings if f.severity != "info"]
    own = [f for f in faults if name is None or name in f.numbers.get("names", (name,))]
    return ", ".join(f.code.removeprefix("ensemble_").replace("_", " ") for f in own) or "sound"


def _figure(study: Ensemble, figure: str) -> Array:
    """Values and errors, ``(2, p)``."""
    errors = study.mc_error
    if figure == "relative_bias":
        return divide([study.bias, errors["bias"]], study.spread, np.nan)
    if figure == "total_error":
        total = np.hypot(study.bias, study.spread)
        moved = np.hypot(study.bias * errors["bias"], study.spread * errors["spread"])
        return np.array([total, divide(moved, total)])
    return np.array([getattr(study, figure), errors[figure]])


def _overall(pair: Array, figure: str) -> Array:
    known = pair[:, np.isfinite(pair[0])]
    if not known.size:
        return np.full((2, 1), np.nan)
    # The quantities may be fully correlated, so their errors are not taken to average away.
    mean = known.mean(axis=1) if figure.startswith("coverage") else np.sqrt((known**2).mean(axis=1))
    return np.asarray(mean[:, None])


def scan(
    make: Callable[[Any], Any],
    values: Iterable[Any],
    n: int = 1000,
    *,
    setting: str = "setting",
    rng: Seed = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Scan:
    """An `ensemble` of `n` pseudo-experiments for ``make(value)``, at each of `values`.

    `make` returns a `Fit` or an `Unfolded`; or that and a dict of keywords for `ensemble`, such
    as its `truth`; or a dict of either by name, to compare variants. `options` go to every
    ensemble. All share one seed, so that chance moves neighbouring values alike.
    """
    if not callable(make) or not isinstance(values, Iterable) or isinstance(values, str):
        raise InputError(
            "Give a function that makes the result for one value, and then a list of values: "
            "scan(lambda value: fit(...), [1, 2, 4])."
        )
    points = list(values)
    if not 1 <= len(points) <= MOST_VALUES:
        raise InputError(f"Give from 1 to {MOST_VALUES} values to scan, not {len(points)}.")
    seed = None if rng is None and options.get("checkpoint") else seed_of(rng)
    labels = tuple(map(_kept, points))
    variants: tuple[str, ...] = ()
    rows: list[tuple[Ensemble, ...]] = []

    def report(before: int, done: int, each: int) -> None:
        if progress is not None:
            progress(before * each + done, len(points) * len(variants) * each)

    for point, label in zip(points, labels, strict=True):
        try:
            made = make(point)
            named = (
                {str(k): v for k, v in made.items()} if isinstance(made, Mapping) else {"": made}
            )
            if not named or (rows and tuple(named) != variants):
                raise InputError("Return the same variants for every value, and at least one.")
            variants = tuple(named)
            row: list[Ensemble] = []
            for each in named.values():
                result, own = each if isinstance(each, tuple) else (each, {})
                told = partial(report, len(rows) * len(variants) + len(row))
                keywords = {"n": n, "rng": seed, "keep": 0, "progress": told} | options | own
                row.append(ensemble(result, **keywords))
        except (InputError, FitError) as error:
            error.args = (f"With {setting} = {_label(label)}: {error}",)
            raise
        rows.append(tuple(row))
    found = _findings(setting, labels, variants, rows)
    return Scan(setting, labels, variants, tuple(rows), found)


def _kept(value: Any) -> float | str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {_label(_kept(item))}" for key, item in value.items())
    if isinstance(value, list | tuple | np.ndarray) and len(value) > 4:
        return f"{len(value)} values from {_label(_kept(value[0]))}"
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    return float(value) if is_number else str(value)


def _findings(
    setting: str,
    labels: tuple[float | str, ...],
    variants: tuple[str, ...],
    rows: list[tuple[Ensemble, ...]],
) -> tuple[Finding, ...]:
    found = []
    for variant, studies in zip(variants, zip(*rows, strict=True), strict=True):
        bad = [x for x, s in zip(labels, studies, strict=True) if s.verdict.startswith("Not sound")]
        if bad:
            message = (
                f"The analysis{f' {variant!r}' if variant else ''} is not sound with {setting} = "
                f"{listed(map(_label, bad))}. The table names the faults."
            )
            found.append(Finding("scan_unsound", "warning", message, {"values": tuple(bad)}))
    return tuple(found)
