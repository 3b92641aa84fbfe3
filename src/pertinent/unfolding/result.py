"""An unfolded spectrum."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen
from pertinent.core.batch import Batch
from pertinent.core.covariance import Covariance
from pertinent.core.display import Summary, rounded
from pertinent.core.errors import InputError
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.response import Response
from pertinent.core.sources import Prediction
from pertinent.unfolding.band import Band
from pertinent.unfolding.carried import Normalised, smearing_of
from pertinent.unfolding.method import Method
from pertinent.unfolding.origin import Unfolding
from pertinent.unfolding.review import Refolding
from pertinent.unfolding.view import View

if TYPE_CHECKING:
    from pertinent.unfolding.experiment import UnfoldingExperiment

_WHOLE = View()


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Unfolded(Measurement):
    """A measurement that came from `unfold`.

    `errors` and `covariance` describe the scatter about the *smeared* truth, which is what a fit
    needs. `interval` is for the true contents, which is what a reader needs. Both, and the
    smearing, survive `rebin`, `select`, `integral`, `per_width` and `normalised`. All are computed
    when first asked for.
    """

    origin: Unfolding
    view: View

    if not TYPE_CHECKING:
        # These fields are filled when first read. To a type checker they stay plain fields.

        @lazy
        def uncertainty(self):
            """The data's sources under their own names, and those of the response."""
            return self.origin.sources

        @lazy
        def smearing(self):
            """What a true spectrum looks like after this unfolding."""
            origin, problem = self.origin, self.origin.problem
            found = smearing_of(problem, origin.link, origin.values, problem.data.values)
            rounding = np.all(np.abs(found.offset) <= 1e-11 * np.abs(origin.values))
            return found.changed(offset=np.zeros(len(origin.values))) if rounding else found

        @lazy
        def findings(self):
            """What a reader must know."""
            return self.origin.findings

    @staticmethod
    def of(origin: Unfolding) -> "Unfolded":
        """The contents of the response's truth bins."""
        data, response = origin.problem.data, origin.problem.response
        domain = response.domain
        return Unfolded.assemble(
            values=origin.values,
            x=domain.columns or None,
            bins=domain.bins,
            density=False,
            name=data.name,
            # A matrix that was not tallied from events may convert units, as to a cross section.
            unit=None if response.matched_variance is None else data.unit,
            quoted=None,
            origin=origin,
            view=_WHOLE,
        )

    @property
    def whole(self) -> "Unfolded":
        """The result as `unfold` gave it, before any rebinning or normalising."""
        return Unfolded.of(self.origin)

    @property
    def data(self) -> Measurement:
        """The data that were unfolded."""
        return self.origin.problem.data

    @property
    def response(self) -> Response:
        """The response with which they were unfolded."""
        return self.origin.problem.response

    @property
    def method(self) -> Method:
        """The method, as it was given."""
        return self.origin.method

    @property
    def details(self) -> Mapping[str, Any]:
        """What the method found on the way, such as the strength that it chose."""
        return self.origin.details

    @property
    def refolding(self) -> Refolding:
        """The estimate folded again, and its χ² to the data."""
        return self.origin.refolding

    @property
    def folded(self) -> Measurement:
        """The data with all sources, and the response as their smearing: fit it to fold forward."""
        return self.origin.problem.folded

    @property
    def jacobian(self) -> Array:
        """d(values)/d(data)."""
        slope, jacobian = self.view.slope(self.origin.values), self.origin.link.jacobian
        return jacobian if slope is None else slope @ jacobian

    @property
    def added(self) -> list[str]:
        """The names of the sources that were added after the unfolding."""
        return [name for name in self.uncertainty if name not in self.folded.uncertainty]

    @lazy
    def band(self) -> Band:
        """The estimated `bias` of the values, and their `covariance` about the true contents."""
        slope = self.view.slope(self.origin.values)
        band = self.origin.band if slope is None else self.origin.band.mapped(slope)
        added = self.added if "uncertainty" in vars(self) else ()
        return band.widened(self.covariance(sources=added).dense()) if added else band

    @lazy
    def _at_data(self) -> Covariance:
        problem = self.origin.problem
        if (
            "uncertainty" not in vars(self)
            and "solution" in vars(self.origin)
            and not problem.simulated
        ):
            # Nothing was derived or added, so the sources are carried as one.
            return self.origin.solution.carried(problem.at_data())
        at, size = Prediction(self.values), len(self.values)
        return Covariance.total(
            [s.covariance(at, self.values) for s in self.uncertainty.values()], size
        )

    def covariance(
        self, at: ArrayLike | Prediction | None = None, sources: str | Iterable[str] | None = None
    ) -> Covariance:
        """The scatter about the smeared truth; see `Measurement.covariance`."""
        return self._at_data if at is None and sources is None else super().covariance(at, sources)

    def interval(self, level: float = 0.6827) -> tuple[Array, Array]:
        """Lower and upper limits for the true contents, regularisation bias included."""
        return self.band.interval(self.values, level)

    def normalised(self) -> Self:
        """The shape alone: contents that sum to one, or a density that integrates to one.

        A model that is fitted to it must be normalised too, and have no free amplitude.
        """
        volumes = self._volumes("integrated over") if self.density else np.ones(len(self))
        total = float(volumes @ self.values)
        if not total > 0:
            raise InputError(f"The contents sum to {total:g}, so they cannot be normalised.")
        shape = self.values / total
        slope = (np.eye(len(self)) - np.outer(shape, volumes)) / total
        linear = self.transformed(slope, x=self.x, bins=self.bins, density=self.density)
        view = self.view.normalised(volumes)
        assert view.total is not None and linear.smearing is not None
        matrix = linear.smearing.matrix * total + np.outer(shape, view.total)
        return linear.changed(
            values=frozen(shape),
            uncertainty={n: Normalised(s, np.array(total)) for n, s in linear.uncertainty.items()},
            smearing=linear.smearing.changed(matrix=matrix),
            view=view,
            unit=None,
        )

    def _derived(self, carry: Any, **changes: Any) -> Self:
        return super()._derived(carry, view=self.view.then(carry, len(self)), **changes)

    def redraw(
        self,
        truth: ArrayLike,
        count: int,
        rng: np.random.Generator,
        pulls: Mapping[str, Array] | None = None,
    ) -> Batch:
        """`count` other outcomes for a true spectrum: data are drawn, and each set is unfolded."""
        from pertinent.unfolding.experiment import Drawer, Replay

        drawer = Drawer(self, np.asarray(truth, dtype=float), list(pulls or ()))
        return Replay(drawer, count, rng, pulls).batch()

    def experiment(
        self, truth: ArrayLike | None = None, *, errors: bool = True, intervals: bool = True
    ) -> "UnfoldingExperiment":
        """What `ensemble` repeats. `truth` holds the contents of the response's truth bins.

        Without `intervals`, coverage is that of the errors alone. Without `errors`, every
        pseudo-experiment is given those of this result. Each saves most of the remaining time.
        """
        from pertinent.unfolding.experiment import UnfoldingExperiment

        return UnfoldingExperiment.of(self, truth, errors, intervals and errors)

    def summary(self) -> Summary:
        plain, (lower, upper) = super().summary(), self.interval()
        rows = [
            (*row, rounded(value, value - low, high - value))
            for row, value, low, high in zip(plain.rows, self.values, lower, upper, strict=False)
        ]
        lines = [f"method: {self.method.label}", plain.lines[0], f"refolded: {self.refolding}"]
        size = f"{len(self)} bin{'s' * (len(self) > 1)}"
        title = f"Unfolded spectrum{f' {self.name!r}' if self.name else ''} of {size}"
        header = (*plain.header, "true contents (68%)")
        return replace(plain, title=title, lines=lines, header=header, rows=rows)
