"""Reading a measurement from files, against the library that only parses them. Ours also finds the
layout, checks every number and builds the `Measurement`; for a covariance it factorises the matrix.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

import pertinent as pt
from benchmarks.harness import Race


def _table_race(rng, folder, rows, target):
    path = folder / f"{rows}.csv"
    numbers = np.stack([np.arange(rows) / 7, rng.normal(10, 1, rows), rng.uniform(1, 2, rows)], 1)
    np.savetxt(path, numbers, "%.8g", ",", header="x,y,error", comments="")
    return Race(
        "read a CSV table",
        f"{rows:,} rows",
        lambda: pt.read(path).values,
        "numpy.loadtxt",
        lambda: np.loadtxt(path, delimiter=",", skiprows=1)[:, 1],
        np.array_equal,
        target,
    )


def _hepdata_race(rng, folder, size):
    import yaml

    shifts = rng.normal(size=(size, 5))
    matrix = np.eye(size) + shifts @ shifts.T
    bins = [f"  - {{high: {i + 1}.5, low: {i}.5}}\n" for i in range(size)]
    axis = "- header: {name: p}\n  values:\n"
    rows, columns = "".join(b * size for b in bins), "".join(bins) * size

    def table(name, axes, numbers):
        values = "".join(f"  - {{value: {number:.8e}}}\n" for number in numbers)
        path = folder / f"{name}{size}.yaml"
        path.write_text(f"dependent_variables:\n{axis}{values}independent_variables:\n{axes}")
        return path

    values = table("values", axis + "".join(bins), rng.normal(30, 1, size))
    covariance = table("covariance", axis + rows + axis + columns, matrix.ravel())

    def agree(ours, theirs):
        elements = [row["value"] for row in theirs["dependent_variables"][0]["values"]]
        return np.array_equal(ours.covariance().dense().ravel(), elements)

    return Race(
        "read a HEPData covariance",
        f"{size} × {size}",
        lambda: pt.read(values, covariance=covariance),
        "yaml.CSafeLoader",
        lambda: yaml.load(covariance.read_bytes(), yaml.CSafeLoader),
        agree,
        1 / 1.5,
    )


def _json_race(rng, folder, size):
    data = pt.Measurement(rng.normal(size=size), rng.uniform(1, 2, size), x=rng.random(size))
    path = folder / "result.json"

    def ours():
        pt.write(data, path)
        return pt.read(path).values

    def theirs():
        path.write_text(json.dumps([a.tolist() for a in (data.values, data.errors, data.x)]))
        return np.array(json.loads(path.read_text()))[0]

    return Race("write and read JSON", f"{size:,} values", ours, "json", theirs, np.array_equal)


def races(rng):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _table_race(rng, folder, 10_000, 1 / 3)
        yield _table_race(rng, folder, 100_000, 1 / 2)
        yield _table_race(rng, folder, 1_000_000, 1 / 2)
        for size in (10, 100, 300):
            yield _hepdata_race(rng, folder, size)
        for size in (10_000, 100_000):
            yield _json_race(rng, folder, size)
