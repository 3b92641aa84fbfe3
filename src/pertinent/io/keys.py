"""The keys that put a measurement together, which are the same in Python and in analysis files."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from numbers import Real
from typing import Any, Self, get_args

import numpy as np

from pertinent.core.errors import InputError, unknown

_CHOICES = {
    "flow": ("drop", "keep", "add"),
    "fastest": ("x", "y", "z"),
    "asymmetric": ("rms", "mean", "larger"),
}
_SWITCHED_OFF = ("quoted", "x", "bins", "smearing")  # false leaves out what the file has
_IN_WORDS = {bool: "true or false", float: "a finite number", str: "text in quotes"}


class _Keys:
    """A dataclass made from a user's table. Fields typed `Any` are checked where they are used."""

    @classmethod
    def of(cls, given: Mapping[str, Any], inside: str = "") -> Self:
        """The keys in `given`, checked. `inside` names the table in messages."""
        if not given:
            return _defaults(cls)  # type: ignore[arg-type, no-any-return]
        known = _kinds(cls)  # type: ignore[arg-type]
        where = f"In {inside}: " if inside else ""
        for key, value in given.items():
            if key not in known:
                raise InputError(f"{where}{unknown('key', key, known)}")
            kind = known[key]
            if value is not None and kind in _IN_WORDS and not _is(value, kind):
                raise InputError(f"{where}{key} should be {_IN_WORDS[kind]}, not {value!r}.")
            if kind is Any and isinstance(value, bool) and (value or key not in _SWITCHED_OFF):
                raise InputError(f"{where}{key} takes numbers or the name of some, not {value}.")
            if key in _CHOICES and value not in (None, *_CHOICES[key]):
                raise unknown(f"value of {key}", value, _CHOICES[key])
        return cls(**{key: value for key, value in given.items() if value is not None})


@cache
def _kinds(keys: type) -> dict[str, Any]:
    return {field.name: (get_args(field.type) or [field.type])[0] for field in fields(keys)}


@cache
def _defaults(keys: type) -> Any:
    return keys()


def _is(value: object, kind: type) -> bool:
    if kind is float:
        return (
            isinstance(value, Real)
            and not isinstance(value, bool)
            and bool(np.isfinite(float(value)))
        )
    return isinstance(value, bool | np.bool_ if kind is bool else kind)


@dataclass(frozen=True)
class SourceKeys(_Keys):
    """One source of uncertainty."""

    errors: Any = None
    covariance: Any = None
    correlation: Any = None
    shifts: Any = None
    slopes: Any = None
    poisson: bool = False
    shared: bool | None = None
    relative: bool = False
    percent: bool = False
    proportional: bool = False
    scale: float | None = None


@dataclass(frozen=True)
class SmearingKeys(_Keys):
    """A smearing matrix, measured × true."""

    matrix: Any = None
    transpose: bool = False
    rows: Any = None
    columns: Any = None
    offset: Any = None
    truth_bins: Any = None
    density: bool | None = None


@dataclass(frozen=True)
class Keys(_Keys):
    """A whole measurement."""

    values: Any = None
    errors: Any = None
    covariance: Any = None
    correlation: Any = None
    sources: Any = None
    quoted: Any = None
    relative: bool = False
    percent: bool = False
    proportional: bool = False
    asymmetric: str = "rms"
    counts: bool = False
    variances: Any = None
    x: Any = None
    bins: Any = None
    density: bool | None = None
    flow: str | None = None
    fastest: str | None = None
    smearing: Any = None
    scale: float = 1.0
    covariance_scale: float | None = None
    select: Any = None
    rebin: Any = None
    name: str | None = None
    unit: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None


def amended(own: Mapping[str, Any] | None, given: Any) -> Any:
    """The keys of a source. Those that bring no numbers of their own add to the file's."""
    if own and isinstance(given, Mapping) and not {"errors", "covariance", "shifts"} & set(given):
        return {**own, **given}
    return given


def indices(given: Any, size: int, key: str) -> Any:
    """What ``"0:21"``, ``"0:5, 7"`` or a list selects of `size` things, counting from 0."""
    if not isinstance(given, str):
        return given
    chosen: list[int] = []
    for part in given.split(","):
        try:
            bounds = [int(text) if text.strip() else None for text in part.split(":")]
            if any(abs(bound or 0) > size for bound in bounds):
                raise IndexError
            chosen += range(size)[slice(*bounds)] if ":" in part else [range(size)[int(part)]]
        except (ValueError, TypeError, IndexError):
            raise InputError(
                f'{key} = {given!r} does not select from {size} rows. Write "0:10" for the first '
                'ten, or "0:10, 12" to add the thirteenth.'
            ) from None
    return chosen
