"""Readings, errors and counting times, given by detector name."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from pertinent.core.arrays import Array, frozen, numbers
from pertinent.core.errors import InputError, listed
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Poisson, Source
from pertinent.neutron.spectrometer import Spectrometer

ByName: TypeAlias = float | Mapping[str, float]


class Field(NamedTuple):
    """The `readings` of one neutron field by detector, and what their table says beside them.

    `counts` is whether it calls them counts, and gives them no errors.
    """

    readings: Mapping[str, float]
    errors: Mapping[str, float] | None = None
    relative_error: ByName | None = None
    times: ByName | None = None
    labels: Mapping[str, str] | None = None
    counts: bool = False

    def completed(self, **given: Any) -> Self:
        """With the `errors`, `relative_error` or `times` that the table lacks."""
        given = {key: value for key, value in given.items() if value is not None}
        for key in given:
            if getattr(self, key) is not None:
                raise InputError(f"{key}: the readings have that column. Keep one of them.")
        return self._replace(**given)


class Detectors(NamedTuple):
    """The `rows` of a spectrometer whose readings are used."""

    spectrometer: Spectrometer
    rows: list[int]

    @property
    def names(self) -> list[str]:
        """Their names, as the spectrometer spells them."""
        return [self.spectrometer.names[row] for row in self.rows]

    def column(self, given: ByName, what: str, most: float = np.inf) -> Array:
        """A number from 0 to below `most` for each, from one for all or from one by name."""
        by_name = dict(given) if hasattr(given, "keys") else dict.fromkeys(self.names, given)  # type: ignore[arg-type]
        rows = self.spectrometer.rows(by_name, f"{what}s")
        by_row = dict(zip(rows, by_name.values(), strict=True))
        named = list(zip(self.rows, self.names, strict=True))
        if missing := [repr(name) for row, name in named if row not in by_row]:
            raise InputError(f"There is no {what} for {listed(missing)}. Give one each.")
        for row, name in named:
            value = numbers(by_row[row], f"the {what} of {name!r}", finite=False)
            if value.ndim or not 0 <= value < most:
                wanted = "a fraction, such as 0.03" if most == 1 else "one number, not negative"
                raise InputError(f"The {what} of {name!r} is {by_row[row]}. It must be {wanted}.")
        return np.array([by_row[row] for row in self.rows], float)

    def exposed(self, times: ByName | None) -> Spectrometer:
        """These detectors alone; with `times`, as counts per unit fluence rate."""
        used = self.spectrometer.select(self.names)
        if times is None:
            return used
        seconds = self.column(times, "counting time")
        if not seconds.all():
            name = self.names[np.argmin(seconds)]
            raise InputError(f"The counting time of {name!r} is 0. Correct it, or exclude it.")
        return used.changed(matrix=frozen(used.matrix * seconds[:, None]))

    def measurement(self, field: Field, counts: bool) -> Measurement:
        """The readings with their own errors."""
        values = self.column(field.readings, "reading")
        if not values.any():
            raise InputError("Every reading is zero, so there is no spectrum to find.")
        sources: dict[str, Source] = {"counts": Poisson()} if counts else {}
        own = np.full(len(values), float(counts))
        if field.errors is not None:
            own += (sigma := self.column(field.errors, "error"))
            sources["errors"] = Independent(sigma)
        if field.relative_error is not None:
            own += (share := self.column(field.relative_error, "relative error", 1)) * values
            sources["relative"] = Independent(share, relative=True)
        if not own.all():
            exact = f"{self.names[np.argmin(own)]!r} has" if own.any() else "The readings have"
            raise InputError(
                f"{exact} no error. Give `errors`, a `relative_error` such as 0.03, or `counts` "
                "as true. For a reading of zero, a relative error is not enough."
            )
        return Measurement(values, sources)
