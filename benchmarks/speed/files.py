"""Reading and writing a measurement, against the library that only parses or prints its numbers.
Ours also finds the layout, checks every number and builds the `Measurement`, and writes atomically.
A covariance is factorised on both sides, except in the HEPData rows.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import yaml

import pertinent as pt
from benchmarks.harness import Command, Race
from pertinent.io import read_array

BARE = 1 / 3


def _points(rng, rows):
    return np.stack(
        [np.arange(1, rows + 1) / 7, rng.normal(10, 1, rows), rng.uniform(1, 2, rows)], 1
    )


def _correlated(rng, size):
    shifts = rng.normal(size=(size, 5))
    matrix = np.eye(size) + shifts @ shifts.T
    return pt.Measurement(rng.normal(30, 1, size), matrix, bins=np.arange(size + 1.0))


def _same_matrix(ours, theirs):
    return np.allclose(ours.covariance().dense(), theirs @ theirs.T)


def _csv(rng, folder, rows):
    path = folder / f"{rows}.csv"
    np.savetxt(path, _points(rng, rows), "%.8g", ",", header="x,y,error", comments="")
    return path


def _read_table(rng, folder, rows):
    path = _csv(rng, folder, rows)
    return Race(
        "read a CSV table",
        f"{rows:,} rows",
        lambda: pt.read(path).values,
        "numpy.loadtxt",
        lambda: np.loadtxt(path, delimiter=",", skiprows=1)[:, 1],
        np.array_equal,
        1 / 2 if rows >= 1_000_000 else BARE,
    )


def _check_command(rng, folder, rows):
    path = _csv(rng, folder, rows)
    bare = f"import numpy; print(len(numpy.loadtxt({str(path)!r}, delimiter=',', skiprows=1)))"
    return Race(
        "`pertinent check` of a CSV table",
        f"{rows:,} rows",
        Command("-m", "pertinent", "check", path),
        "a script with numpy.loadtxt",
        Command("-c", bare),
        lambda ours, theirs: f"of {theirs.strip()} values" in ours,
        BARE,
    )


def _read_matrix(rng, folder, size):
    data, path = _correlated(rng, size), folder / "covariance.txt"
    np.savetxt(path, data.covariance().dense())
    return Race(
        "read a covariance in text",
        f"{size} × {size}",
        lambda: pt.read(values=data.values, covariance=path),
        "numpy.loadtxt",
        lambda: np.linalg.cholesky(np.loadtxt(path)),
        _same_matrix,
        BARE,
    )


def _read_workbook(rng, folder, rows):
    import openpyxl
    from python_calamine import CalamineWorkbook

    book, path = openpyxl.Workbook(), folder / "book.xlsx"
    for row in [["x", "y", "error"], *_points(rng, rows).tolist()]:
        book.active.append(row)
    book.save(path)

    def theirs():
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        return np.array(sheet.to_python()[1:])[:, 1]

    return Race(
        "read a workbook",
        f"{rows:,} rows",
        lambda: pt.read(path).values,
        "calamine",
        theirs,
        np.array_equal,
        BARE,
    )


def _read_sammy(rng, folder, rows):
    points, slopes = _points(rng, rows), rng.normal(size=(rows, 10)) / 10
    twenty, idc = folder / "data.twenty", folder / "data.idc"
    np.savetxt(twenty, points, "%20.10f", "")
    np.savetxt(
        idc,
        np.hstack([np.loadtxt(twenty)[:, ::2], slopes]),
        "%.12e",
        header="Number of data-reduction parameters = 10\nFree-format partial derivatives",
        footer="Uncertainties on data-reduction parameters\n" + "0.5 " * 10,
        comments="",
    )

    def theirs():
        table = np.loadtxt(idc, skiprows=2, max_rows=rows)
        return np.loadtxt(twenty), np.sqrt(table[:, 1] ** 2 + np.sum((table[:, 2:] / 2) ** 2, 1))

    return Race(
        "read SAMMY's .twenty and .idc",
        f"{rows:,} rows",
        lambda: pt.read(twenty).errors,
        "numpy.loadtxt",
        theirs,
        lambda ours, theirs: np.allclose(ours, theirs[1]),
        BARE,
    )


def _read_hepdata(rng, folder, size):
    data = _correlated(rng, size)
    bins = [f"  - {{high: {i + 1}.5, low: {i}.5}}\n" for i in range(size)]
    axis = "- header: {name: p}\n  values:\n"
    rows, columns = "".join(b * size for b in bins), "".join(bins) * size

    def table(name, axes, numbers):
        values = "".join(f"  - {{value: {number:.8e}}}\n" for number in numbers)
        path = folder / f"{name}{size}.yaml"
        path.write_text(f"dependent_variables:\n{axis}{values}independent_variables:\n{axes}")
        return path

    values = table("values", axis + "".join(bins), data.values)
    matrix = table("covariance", axis + rows + axis + columns, data.covariance().dense().ravel())

    def agree(ours, theirs):
        elements = [row["value"] for row in theirs["dependent_variables"][0]["values"]]
        return np.array_equal(ours.covariance().dense().ravel(), elements)

    return Race(
        "read a HEPData covariance",
        f"{size} × {size}",
        lambda: pt.read(values, covariance=matrix),
        "yaml.CSafeLoader",
        lambda: yaml.load(matrix.read_bytes(), yaml.CSafeLoader),
        agree,
    )


def _write_hepdata(rng, folder, size):
    data, path = _correlated(rng, size), folder / "matrix.yaml"

    def theirs():
        columns = [*np.indices((size, size)) + 1, data.covariance().dense()]
        *axes, elements = (
            {"header": {"name": name}, "values": [{"value": v} for v in column.ravel().tolist()]}
            for name, column in zip("ijV", columns, strict=True)
        )
        table = {"independent_variables": axes, "dependent_variables": [elements]}
        path.write_text(yaml.dump(table, Dumper=yaml.CSafeDumper))

    def agree(*_):
        ours = folder / "submission/data_covariance_total.yaml"
        return np.array_equal(read_array(ours), read_array(path))

    return Race(
        "write a HEPData submission",
        f"{size} × {size}",
        lambda: pt.write(data, folder / "submission"),
        "yaml.CSafeDumper",
        theirs,
        agree,
    )


def _root(rng, folder, size):
    import uproot

    data, own, bare = _correlated(rng, size), folder / "ours.root", folder / "bare.root"
    edges = data.bins.edges[0]

    def write():
        with uproot.recreate(bare) as file:
            file["data"] = data.values, edges
            file["data_covariance"] = data.covariance().dense(), edges, edges

    def read(path=bare):
        with uproot.open(path, handler=uproot.MemmapSource) as file:
            file["data"].to_numpy()
            return np.linalg.cholesky(file["data_covariance"].values())

    yield Race(
        "write ROOT",
        f"{size} × {size}",
        lambda: pt.write(data, own),
        "uproot",
        write,
        lambda *_: np.array_equal(read(own), read(bare)),
        BARE,
    )
    yield Race(
        "read ROOT",
        f"{size} × {size}",
        lambda: pt.read(f"{bare}:data", covariance="data_covariance"),
        "uproot",
        read,
        _same_matrix,
        BARE,
    )


def _write_csv(rng, folder, rows):
    x, values, errors = (points := _points(rng, rows)).T
    data, own, bare = pt.Measurement(values, errors, x=x), folder / "ours.csv", folder / "bare.csv"
    return Race(
        "write a CSV table",
        f"{rows:,} rows",
        lambda: pt.write(data, own),
        "numpy.savetxt",
        lambda: np.savetxt(bare, points, delimiter=","),
        lambda *_: np.array_equal(pt.read(own).values, pt.read(bare).values),
        BARE,
    )


def _json(rng, folder, rows):
    x, values, errors = _points(rng, rows).T
    data, path = pt.Measurement(values, errors, x=x), folder / "result.json"

    def ours():
        pt.write(data, path)
        return pt.read(path).values

    def theirs():
        path.write_text(json.dumps([a.tolist() for a in (values, errors, x)]))
        return np.array(json.loads(path.read_text()))[0]

    return Race("write and read JSON", f"{rows:,} rows", ours, "json", theirs, np.array_equal, BARE)


def _audit(rng, folder, size):
    data = _correlated(rng, size)
    matrix = data.covariance().dense()

    def theirs():
        errors = np.sqrt(matrix.diagonal())
        lowest = np.linalg.eigh(matrix / np.outer(errors, errors))[0][0]
        return bool(np.allclose(matrix, matrix.T) and lowest > 0)

    return Race(
        "audit a covariance",
        f"{size} × {size}",
        lambda: pt.audit(data),
        "symmetry and numpy.linalg.eigh",
        theirs,
        lambda findings, sound: sound == (not findings),
        BARE,
    )


JOBS = {
    _read_table: (100, 10_000, 1_000_000),
    _read_matrix: (30, 300),
    _read_workbook: (100, 10_000),
    _read_sammy: (300, 10_000),
    _read_hepdata: (10, 30, 300),
    _write_hepdata: (10, 100),
    _write_csv: (100, 100_000),
    _json: (100, 100_000),
    _audit: (30, 300),
    _check_command: (100, 100_000),
}


def races(rng):
    with tempfile.TemporaryDirectory() as name:
        for job, sizes in JOBS.items():
            yield from (job(rng, Path(name), size) for size in sizes)
        for size in (30, 300):
            yield from _root(rng, Path(name), size)
