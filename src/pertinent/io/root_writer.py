"""ROOT files. Everything is a histogram, since uproot cannot write ROOT's matrices."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import uproot
from uproot.writing import identify

from pertinent.core.arrays import Array
from pertinent.core.measurement import Measurement
from pertinent.io import root, stored
from pertinent.io.disk import atomic
from pertinent.io.parts import parts, true_limits

MOST_TOTAL = 3_000  # above this many bins, sources are not also summed into a dense matrix

_KEYS = {"error": "errors", "shift": "shifts", "covariance": "covariance"}


def write_root(measurements: Mapping[str, Measurement], path: Path) -> None:
    """For each NAME: its histogram, NAME_covariance, NAME_smearing and the folder NAME_sources."""
    with atomic(path) as scratch, uproot.recreate(scratch.open("w+b")) as file:
        used: set[str] = set()
        for wish, data in measurements.items():
            for name, thing in _objects(_legal(wish, used), data).items():
                # Doubles barely shrink, so only a histogram that is mostly zeros is compressed.
                contents = np.ones(1) if isinstance(thing, str) else thing.values()
                is_sparse = 2 * np.count_nonzero(contents) < contents.size
                file.compression = uproot.ZLIB(1) if is_sparse else None
                file[name] = thing


def _legal(wish: str, used: set[str]) -> str:
    name = re.sub(r"[/;:\s]+", "_", wish)
    while name in used:
        name += "_"
    used.add(name)
    return name


def _objects(name: str, data: Measurement) -> dict[str, Any]:
    bins = data.bins
    on_grid = (
        bins is not None
        and bins.edges is not None
        and bins.ndim <= 3
        and np.isfinite(bins.volumes).all()
    )
    title = " ".join(
        filter(
            None,
            [data.name or name, "per bin width" * data.density, data.unit and f"[{data.unit}]"],
        )
    )
    if bins is not None and on_grid:
        shaped = data.values.reshape(bins.shape), data.errors.reshape(bins.shape) ** 2
        found = {name: _histogram(*shaped, bins.edges, [*bins.names, title])}
    else:
        found = {name: _histogram(data.values, data.errors**2, None, ["bin", title])}
        if bins is not None:
            corners = np.stack([bins.low, bins.high], axis=-1).reshape(len(bins), -1)
            found[name + root.BINS] = _histogram(
                corners, titles=["bin", "low and high of each axis", ", ".join(bins.names)]
            )
    for axis, column in data.columns.items():
        found[f"{name}{root.POINTS}/{_legal(axis, set())}"] = _histogram(
            column, titles=["bin", axis]
        )
    index = "bin" if not on_grid or bins is None or bins.ndim == 1 else "bin, last axis fastest"
    if len(data) <= MOST_TOTAL:
        found[f"{name}_covariance"] = _histogram(data.covariance().dense(), titles=[index, index])
    labels: set[str] = set()
    for part in parts(data):
        key = f"{'relative_' * part.relative}{_KEYS[part.kind]}_{_legal(part.label, labels)}"
        found[f"{name}{root.SOURCES}/{key}"] = _histogram(
            part.numbers, titles=[index] * part.numbers.ndim
        )
    for side, limit in true_limits(data).items():
        found[f"{name}_true_{side}"] = _histogram(limit, titles=[index])
    if data.smearing is not None:
        found[name + root.SMEARING] = _histogram(
            data.smearing.matrix, titles=["measured bin", "true bin"]
        )
        if data.smearing.offset.any():
            found[name + root.OFFSET] = _histogram(data.smearing.offset, titles=["measured bin"])
    return found | {name + root.RECORD: stored.dumps(data)}


def _histogram(
    values: Array,
    variances: Array | None = None,
    edges: Sequence[Array] | None = None,
    titles: Sequence[str] = (),
) -> Any:
    """A TH1D, TH2D or TH3D, which stores errors only if it has some."""
    lines = edges or [np.arange(size + 1.0) for size in values.shape]
    labels = [*titles, "", ""]
    axes = {
        f"f{letter.upper()}axis": identify.to_TAxis(
            f"{letter}axis",
            label,
            len(line) - 1,
            line[0],
            line[-1],
            np.asarray(line, ">f8") if edges else None,
        )
        for letter, label, line in zip("xyz", labels, [*lines, *[np.arange(2.0)] * 2], strict=False)
    }

    def padded(array: Array) -> Array:
        return np.pad(array, 1).ravel(order="F").astype(">f8")

    # Sums of zero make ROOT work out its statistics from the bins.
    moments = ["", "2", "x", "x2", "y", "y2", "xy", "z", "z2", "xz", "yz"][
        : (4, 7, 11)[values.ndim - 1]
    ]
    return (identify.to_TH1x, identify.to_TH2x, identify.to_TH3x)[values.ndim - 1](
        fName=None,
        fTitle=labels[values.ndim],
        data=padded(values),
        fEntries=float(values.size),
        fSumw2=np.empty(0, ">f8") if variances is None else padded(variances),
        **{f"fTsumw{moment}": 0.0 for moment in moments},
        **axes,
    )
