"""A model made of histograms, with one yield for each class of events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing
from pertinent.core.arrays import Array, frozen
from pertinent.core.binning import Bins, as_bins
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.merge import Merge
from pertinent.core.smearing import Domain
from pertinent.core.sources import Poisson, Shared
from pertinent.core.weighted import ranks, steadied
from pertinent.models.base import Model, Prior
from pertinent.models.templates_density import smoothed
from pertinent.models.templates_input import Sample, filled, sample_of
from pertinent.models.templates_pools import are_sparse, pools_of
from pertinent.models.templates_predictor import TemplatePredictor
from pertinent.models.templates_start import rough_yields

Density: TypeAlias = Literal["joint", "marginals", "copula"]
MOST_PARAMETERS = 2000


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Templates(Displayed, Model):
    """The sum of `histograms`, each scaled to a fitted yield that bears its name.

    A histogram is an array, a result of `numpy.histogram`, a UHI histogram or a `Measurement`. A
    yield is the expected number of events of its class in the template's range, and is at least 0.

    The templates' finite statistics counts wherever it is known: from `variances` by name, from
    the histogram, or from contents that are whole numbers. `statistics` False takes all templates
    as exact, and True takes any contents without variances as counts. Errors are `calibrated` to
    the scatter of the yields, and bins in which the simulation is too sparse are pooled; otherwise
    errors are the curvature of the bin-by-bin likelihood, as in iminuit.

    `density` is the ``"joint"`` histogram, the product of its ``"marginals"``, or that product
    with the correlations of a Gaussian ``"copula"``. `systematics` maps the name of a parameter,
    whose prior is 0 ± 1, to ``{class: (down, up)}`` or ``{class: up}``; only shapes count.

    >>> import pertinent as pt
    >>> shapes = pt.Templates({"signal": [0.0, 1.0, 0.0], "background": [0.4, 0.2, 0.4]})
    >>> round(pt.fit(pt.Measurement.counts([38, 70, 42]), shapes).values["signal"], 6)
    50.0
    """

    names: tuple[str, ...]
    contents: Array
    variances: Array
    origins: tuple[str, ...]
    grid: tuple[int, ...]
    bins: Bins | None
    density: Density
    shapes: Array
    shifts: Array
    systematics: tuple[str, ...]
    changes: Array
    calibrated: bool
    findings: tuple[Finding, ...]

    is_template = True

    def __init__(
        self,
        histograms: Mapping[str, Any],
        *,
        variances: Mapping[str, ArrayLike] | None = None,
        bins: Any = None,
        statistics: bool | None = None,
        density: Density = "joint",
        systematics: Mapping[str, Mapping[str, Any]] | None = None,
        calibrated: bool = True,
    ) -> None:
        names = _names(histograms, systematics or {})
        if density not in get_args(Density):
            raise unknown("density", density, get_args(Density))
        known = _by_class(variances, "variances", names)
        samples = {
            name: sample_of(given, f"the template {name!r}", known.get(name), statistics)
            for name, given in histograms.items()
        }
        grid, boxes = _common_grid(samples, bins)
        contents = np.array([sample.contents.ravel() for sample in samples.values()])
        spreads = np.array([sample.variances.ravel() for sample in samples.values()])
        self._set(names=names, grid=grid, bins=boxes, density=density, calibrated=bool(calibrated))
        if density != "joint" and len(grid) < 2:
            raise InputError(
                f"The density {density!r} needs a grid of two or more dimensions. Give the "
                "templates in that shape, or give bins= with the edges of each axis."
            )
        shapes, shifts = zip(*map(self._shape, contents, spreads), strict=True)
        most = max(map(len, shifts))
        self._set(
            contents=frozen(contents),
            variances=frozen(spreads),
            origins=tuple(sample.origin for sample in samples.values()),
            shapes=frozen(np.array(shapes)),
            shifts=frozen(np.array([np.pad(s, ((0, most - len(s)), (0, 0))) for s in shifts])),
            systematics=tuple(systematics or ()),
            findings=(),
        )
        changes = [self._changes(name, each) for name, each in (systematics or {}).items()]
        self._set(changes=frozen(np.reshape(changes, (len(changes), 2, *contents.shape))))

    @classmethod
    def from_events(
        cls,
        events: Mapping[str, Any],
        bins: Any,
        *,
        weights: Mapping[str, ArrayLike] | None = None,
        **options: Any,
    ) -> "Templates":
        """Templates from simulated events, with `weights` by class. `options` go to `Templates`.

        Events are ``(events,)``, ``(events, dimensions)``, a tuple of columns, or named columns.
        """
        boxes, names = as_bins(bins), _names(events, {})
        given = _by_class(weights, "weights", names)
        sums = {name: filled(name, events[name], given.get(name), boxes) for name in names}
        templates = cls(
            {name: each[0] for name, each in sums.items()},
            variances={name: each[1] for name, each in sums.items()},
            bins=boxes,
            **options,
        )
        outside = {name: each[2] for name, each in sums.items() if each[2]}
        if not outside:
            return templates
        message = (
            f"Some simulated events lie outside the bins: "
            f"{listed(f'{count:,} of {name!r}' for name, count in outside.items())}. "
            "The yields count events within the bins only."
        )
        return templates.changed(findings=(Finding("events_outside", "info", message, outside),))

    def _shape(self, contents: Array, variances: Array) -> tuple[Array, Array]:
        if self.density == "joint":
            return contents / contents.sum(), np.zeros((0, contents.size))
        gridded = (array.reshape(self.grid) for array in (contents, variances))
        return smoothed(next(gridded), next(gridded), self.density == "copula")

    def _changes(self, systematic: str, variations: Any) -> Array:
        """What −1 and +1 standard deviation do to each shape, ``(2, k, t)``."""
        changes = np.zeros((2, *self.shapes.shape))
        for name, given in _by_class(
            variations, f"the systematic {systematic!r}", self.names
        ).items():
            index, what = self.names.index(name), f"the {systematic!r} variation of {name!r}"
            sides = given if _is_pair(given, self.shapes.shape[1]) else [given]
            for side, histogram in zip((1, 0), reversed(sides), strict=False):
                sample = sample_of(histogram, what, statistics=False)
                _require_same(sample, what, self.grid, self.bins)
                flat = sample.contents.ravel()
                changes[side, index] = self._shape(flat, 0 * flat)[0] - self.shapes[index]
            if len(sides) == 1:
                changes[0, index] = -changes[1, index]
        return changes

    @property
    def has_statistics(self) -> bool:
        return bool(self.variances.any())

    @property
    def events(self) -> Array:
        """The effective number of events behind each template; infinite if it is exact."""
        with np.errstate(divide="ignore"):
            return np.asarray(self.contents.sum(axis=1) ** 2 / self.variances.sum(axis=1))

    @lazy
    def _steady(self) -> Array:
        """The variances, freed from the noise of each bin's own weights."""
        if not self.calibrated or "weighted" not in self.origins:
            return self.variances
        rows = []
        for contents, variances in zip(self.contents, self.variances, strict=True):
            given = Poisson.weighted(contents, variances)
            source = steadied(given, contents, self.bins)
            rows.append(variances if source is given else source.scale * contents + source.constant)
        return np.array(rows)

    def describe(self) -> str:
        how = {"joint": "", "marginals": " (product of marginals)", "copula": " (Gaussian copula)"}
        return f"templates {listed(self.names)}{how[self.density]}"

    def bind(self, domain: Domain) -> TemplatePredictor:
        merged = partial(_merged, self._merge(domain), domain.size)
        if self.density == "joint":
            contents, variances = merged(self.contents)[None], merged(self._steady)[None]
        else:
            contents = merged(self.shapes)[None]
            variances = np.zeros(contents.shape)
        per_bin = _per_bin(domain)
        scale = 1.0 if per_bin is None else per_bin
        down, up = (merged(self.changes)[..., :-1] * scale).swapaxes(0, 1)
        predictor = TemplatePredictor(
            (*self.names, *self.systematics),
            contents,
            contents if np.array_equal(contents, variances) else variances,
            per_bin,
            (up - down) / 2,
            (up + down) / 2,
            merged(self.shifts)[..., :-1] * scale,
            self.calibrated,
        )
        if not (self.calibrated and predictor.noisy and are_sparse(predictor.events[0])):
            return predictor
        places = ranks(domain.bins, self.grid)
        pools = pools_of(predictor.events[0], places, len(predictor.parameters))
        if pools is None:
            return predictor
        return replace(predictor, pools=Merge(pools, np.ones(len(pools)) / scale, pools.max() + 1))

    def _merge(self, domain: Domain) -> Merge | None:
        """How the templates' bins go into the data's, followed by one for those that do not."""
        size = self.contents.shape[1]
        if self.bins is not None and domain.bins is not None and not self.bins.matches(domain.bins):
            try:
                parent = self.bins.parents(domain.bins)
            except InputError as error:
                raise InputError(
                    f"The templates have {self.bins!r}, which cannot be merged into the data's "
                    f"{domain.bins!r}. Fill both with the same edges."
                ) from error
            return Merge(np.where(parent < 0, domain.size, parent), np.ones(size), domain.size + 1)
        grid = self.grid if domain.bins is None else domain.bins.shape
        if size != domain.size or (min(len(grid), len(self.grid)) > 1 and grid != self.grid):
            shape = (domain.size,) if domain.bins is None else grid
            raise InputError(
                f"The templates have shape {self.grid}, but the data have {shape}. Check for flow "
                "bins and swapped axes, or give both their bins=."
            )
        return None

    def default_start(self, data: Measurement) -> Mapping[str, float]:
        domain, smearing = data.domain, data.smearing
        shapes = _merged(self._merge(domain), domain.size, self.shapes)[:, :-1]
        shapes = shapes if (per_bin := _per_bin(domain)) is None else shapes * per_bin
        shapes = shapes if smearing is None else np.abs(shapes @ smearing.matrix.T)
        seen, reached = np.abs(data.values), np.asarray(shapes.any(axis=0))
        if not reached.all():
            open_bins = self.density == "joint" and self.has_statistics
            if not open_bins and (smearing is None or not smearing.offset.any()):
                _require_reachable(data, reached, self.has_statistics)
            seen, shapes = seen[reached], shapes[:, reached]
        return dict(zip(self.names, rough_yields(seen, shapes).tolist(), strict=True))

    def default_bounds(self) -> Mapping[str, tuple[float | None, float | None]]:
        return dict.fromkeys(self.names, (0.0, None))

    def default_prior(self) -> Prior | None:
        count = len(self.systematics)
        return Prior(self.systematics, np.zeros(count), np.ones(count)) if count else None

    def review(self, fit: Any, index: int) -> list[Finding]:
        from pertinent.models.templates_review import findings

        return [*self.findings, *findings(self, fit, index)]

    def summary(self) -> Summary:
        rows = [
            (name, f"{total:.6g}", "exact" if np.isinf(events) else f"{events:,.0f}")
            for name, total, events in zip(
                self.names, self.contents.sum(axis=1), self.events, strict=True
            )
        ]
        title = f"Templates on {' × '.join(map(str, self.grid))} bins, density {self.density!r}"
        lines = [f"systematics: {', '.join(self.systematics)}"] if self.systematics else []
        return Summary(title, lines, ("class", "sum", "effective events"), rows, self.findings)


def _merged(merge: Merge | None, size: int, array: Array) -> Array:
    """`array` in the data's `size` bins, followed by what lies outside them."""
    if merge is not None and array.size:
        return merge.add(array.reshape(-1, array.shape[-1])).reshape(*array.shape[:-1], size + 1)
    sums = np.zeros((*array.shape[:-1], size + 1))
    if array.size:
        sums[..., :size] = array
    return sums


def _per_bin(domain: Domain) -> Array | None:
    return 1 / domain.bins.volumes if domain.density and domain.bins is not None else None


def _names(histograms: Any, systematics: Iterable[str]) -> tuple[str, ...]:
    if not isinstance(histograms, Mapping) or not histograms:
        raise InputError("Give the templates as a dict by name, as in {'signal': a, 'noise': b}.")
    names = [*histograms, *systematics]
    if len(names) > MOST_PARAMETERS:
        raise InputError(f"There may be {MOST_PARAMETERS} classes and systematics. Merge some.")
    if len(set(names)) < len(names) or not all(isinstance(name, str) for name in names):
        raise InputError(
            "Each class and systematic needs a name of its own, as text. "
            f"They are {listed(map(repr, names))}."
        )
    return tuple(histograms)


def _by_class(given: Any, what: str, names: tuple[str, ...]) -> Mapping[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"Give {what} as a dict by class, as in {{{names[0]!r}: ...}}.")
    for name in given or ():
        if name not in names:
            raise InputError(f"In {what}: {unknown('class', name, names)}")
    return given or {}


def _is_pair(given: Any, size: int) -> bool:
    """Whether `given` is two histograms of `size` bins, rather than one."""
    return (
        isinstance(given, list | tuple)
        and len(given) == 2
        and all(not isinstance(part, int | float) for part in given)
        and all(
            isinstance(part, tuple) or hasattr(part, "values") or np.size(part) == size
            for part in given
        )
    )


def _common_grid(samples: Mapping[str, Sample], bins: Any) -> tuple[tuple[int, ...], Bins | None]:
    first = next(iter(samples.values())).contents.shape
    own = next((sample.bins for sample in samples.values() if sample.bins is not None), None)
    boxes = own if bins is None else parsing.bins_for(first, bins)
    grid = first if boxes is None else boxes.shape
    for name, sample in samples.items():
        _require_same(sample, f"the template {name!r}", grid, boxes)
    return grid, boxes


def _require_same(sample: Sample, what: str, grid: tuple[int, ...], bins: Bins | None) -> None:
    if sample.contents.shape not in (grid, (int(np.prod(grid)),)):
        raise InputError(
            f"The shape of {what} is {sample.contents.shape}, but that of the others is {grid}. "
            "Fill them all with the same bins."
        )
    if bins is not None and sample.bins is not None and not bins.matches(sample.bins):
        raise InputError(f"The edges of {what} differ from the others'. Use the same bins for all.")


def _require_reachable(data: Measurement, reached: Array, sampled: bool) -> None:
    only_counts = all(
        (isinstance(s, Poisson) and not s.constant.any()) or (isinstance(s, Shared) and s.relative)
        for s in data.uncertainty.values()
    )
    impossible = np.flatnonzero(~reached & (data.values > 0))
    if only_counts and impossible.size:
        remedy = (
            "Their marginals are empty there. Use density='joint' or wider bins,"
            if sampled
            else "If the templates come from finite samples, give their variances or "
            "statistics=True; otherwise add a class,"
        )
        raise InputError(
            f"There are data in bin {listed(impossible)}, which no template can produce. "
            f"{remedy} or leave those bins out."
        )
