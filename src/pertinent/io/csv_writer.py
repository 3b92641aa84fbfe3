"""One plain CSV table, with a row for each value."""

import csv
from pathlib import Path

from pertinent.core.arrays import Array
from pertinent.core.measurement import Measurement
from pertinent.io import stored
from pertinent.io.disk import atomic, write_text
from pertinent.io.parts import distinct_columns, is_plain, parts, true_limits
from pertinent.io.table_file import companion


def write_csv(data: Measurement, path: Path) -> None:
    """Bins or points, value, total error, each source and the smearing, as columns.

    What columns cannot hold goes into a JSON file beside the table, which `read` finds.
    """
    columns: list[tuple[str, Array]] = []
    if data.bins is not None:
        for axis, name in enumerate(data.bins.names):
            columns += [
                (f"{name} [low]", data.bins.low[:, axis]),
                (f"{name} [high]", data.bins.high[:, axis]),
            ]
    columns += [(f"{name} [point]", column) for name, column in distinct_columns(data).items()]
    value = "value per bin width" if data.density else "value"
    columns += [
        (f"{value} ({data.unit})" if data.unit else value, data.values),
        ("error", data.errors),
    ]
    columns += [(f"true contents [{side} limit]", c) for side, c in true_limits(data).items()]
    each = parts(data)
    for part in each:
        columns += _spread(part.label, "relative " * part.relative + part.kind, part.numbers)
    if data.smearing is not None:
        columns += _spread("matrix", "smearing", data.smearing.matrix)
        columns += [("smearing [offset]", data.smearing.offset)] * bool(data.smearing.offset.any())
    whole = data.smearing is None and all(map(is_plain, data.uncertainty.values()))
    whole = whole and [_as_text(part.label) for part in each] == list(data.uncertainty)
    with atomic(path) as scratch:
        with scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([_as_text(name) for name, _ in columns])
            writer.writerows(zip(*(column.tolist() for _, column in columns), strict=True))
        if not whole or companion(path).exists():
            write_text(companion(path), stored.dumps(data))


def _spread(label: str, kind: str, numbers: Array) -> list[tuple[str, Array]]:
    if numbers.ndim == 1:
        return [(f"{label} [{kind}]", numbers)]
    return [(f"{label} [{kind} {index}]", column) for index, column in enumerate(numbers.T)]


def _as_text(name: str) -> str:
    """A spreadsheet must not take a name for a formula, nor a reader for a comment."""
    name = " ".join(name.split())
    return f"'{name}" if name[0] in "=+-@'#%!/" else name
