"""What every format offers: named items, each an array with whatever the file says about it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pertinent.core.arrays import Array
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.findings import Finding
from pertinent.io.table import matching

UNLABELLED = "errors"

_D = r"(?:\\(?:mathrm|text|rm) ?|[{ $])*d"
_DENSITY = re.compile(
    rf"(?<![a-z])(?:\\(?:mathrm|text|rm) ?\{{?)?d[^/]{{0,24}}/{_D}"
    rf"|frac\{{{_D}(?!elta|ata)|per bin width"
    r"|[(\[].*(?:/\s*[kMGT]eV|[kMGT]eV\W*-1)",
    re.IGNORECASE,
)


class Unsettled(InputError):
    """The file is sound, but it takes a name or a key to make one measurement of it."""


@dataclass(frozen=True)
class Errors:
    """Errors as a file stores them: signed changes up and down, NaN for a side that is absent.

    `minus` is None for symmetric errors. `shared` is None where the file does not say whether they
    are correlated between bins.
    """

    plus: Array
    minus: Array | None = None
    relative: bool = False
    shared: bool | None = None


@dataclass(frozen=True)
class Item:
    """An array in a file.

    `axes` are the file's titles for the bins' coordinates. `keys` are keys of `read` that the file
    sets itself. `present` marks the file's rows that have a value, if some have none. `root_grid`
    marks a grid whose matrices may run along either axis first. `histogram` is the UHI object, with
    its flow bins. `record` is the whole measurement, as JSON text, if we wrote the file.
    """

    label: str
    values: Array
    errors: Mapping[str, Errors] = field(default_factory=dict)
    bins: Bins | None = None
    x: Array | Mapping[str, Array] | None = None
    axes: tuple[str, ...] = ()
    unit: str | None = None
    percent: bool = False
    columns: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    keys: Mapping[str, Any] = field(default_factory=dict)
    present: Array | None = None
    root_grid: bool = False
    histogram: Any = None
    record: str | None = None


@dataclass(frozen=True)
class Wanted:
    """What is known of a matrix before it is read: its rows, their bins, and its symmetry."""

    size: int | None = None
    rows: Item | None = None
    symmetric: bool = False


class Document:
    """One open file. `name` is what follows the colon in ``file:name``, or None."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.paths = [path]
        # Findings are stored and published, so they name the file without its folders.
        self.title = path.name if path.name not in ("", "..") else path.resolve().name

    def contents(self) -> dict[str, str]:
        """The name of each item, with what it is in a few words."""
        raise NotImplementedError

    def folder(self, name: str) -> dict[str, str] | None:
        """The contents of `name`, if it holds other items."""
        return None

    def item(self, name: str | None) -> Item:
        """The item called `name`."""
        raise NotImplementedError

    def has(self, name: str) -> bool:
        """Whether `name` is an item."""
        return bool(matching(name, self.contents()))

    def matrix(self, name: str | None, wanted: Wanted) -> Array:
        """The item as a matrix."""
        return self.item(name).values

    def shifts(self, name: str | None, rows: Item) -> Mapping[str, Errors] | None:
        """The named shifts in an item, if it lists them by name."""
        return None

    def sources(self, rows: Item) -> Mapping[str, Any] | None:
        """The key `sources` for `rows`, if the file is a set of sources."""
        return None

    def measured(self, name: str | None, keys: Mapping[str, Any], taken: Collection[str]) -> Item:
        """The item as the values of a measurement.

        `keys` are the user's, and `taken` are the items of this file that they name.
        """
        return self.item(name)

    def matrices(self, name: str | None, size: int) -> dict[str, str]:
        """Matrices that may belong to the `size` values in `name`, each with its title."""
        return {}

    def verify(self) -> None:
        """Refuse a file that is damaged in a part that opening it did not look at."""

    def close(self) -> None:
        """Let go of the file."""

    def _find(self, name: str | None, known: Collection[str], kind: str) -> str:
        """`name` as it is spelled among `known`; with no name, the only one there is."""
        names = list(known)
        if not names:
            raise InputError(f"{self.path} holds no {kind}. Check that it was written to the end.")
        if name is None:
            if len(names) > 1:
                raise Unsettled(
                    f"{self.path} holds {listed(map(repr, names), 6)}. Name one, as in "
                    f"'{self.path.name}:{names[0]}'."
                )
            return names[0]
        found = matching(name, names)
        if len(found) != 1:
            raise InputError(f"{self.path}: {unknown(kind, name, names)}")
        return names[found[0]]


def x_errors_unused(label: str) -> Finding:
    """The finding for points that have errors of their own."""
    message = f"{label} has errors in x, which are not used. If they matter, add their effect on y."
    return Finding("x_errors_unused", "warning", message)


def is_density(title: str) -> bool:
    """Whether an axis title or header describes values per unit of the bins' width."""
    return bool(_DENSITY.search(title))


def shape_in_words(shape: tuple[int, ...]) -> str:
    """``(3, 4)`` as ``3 × 4``."""
    return " × ".join(map(str, shape)) or "1"
