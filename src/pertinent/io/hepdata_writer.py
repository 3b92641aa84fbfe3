"""HEPData submissions, with every digit of every number."""

import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

import pertinent
from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed
from pertinent.core.measurement import Measurement
from pertinent.io import hepdata as says
from pertinent.io import stored
from pertinent.io.disk import atomic
from pertinent.io.hepdata_store import INDEX
from pertinent.io.parts import Part, distinct_columns, parts, true_limits

MOST_TOTAL = 1_000  # above this many bins, shifts are not also summed into a dense table

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_MARK = "Written by Pertinent"
_MOST_ELEMENTS = 120_000  # a table, which keeps its file under HEPData's 10 MB
_MOST_NAME = 54  # of HEPData's 64 characters, leaving room for " (part 12)"


class _Table(NamedTuple):
    name: str
    description: str
    text: str
    record: str | None = None


def write_submission(
    measurements: Mapping[str, Measurement],
    path: Path,
    comment: str | None = None,
    description: str | None = None,
    keywords: Mapping[str, Any] | None = None,
) -> None:
    """A folder, .zip or .tar.gz, with a table of values and of each matrix."""
    names = _Names()
    tables = [t for name, m in measurements.items() for t in _tables(name, m, description, names)]
    words = [
        {"name": key, "values": list(v) if isinstance(v, list | tuple) else [v]}
        for key, v in (keywords or {}).items()
    ]
    index: list[dict[str, Any]] = [
        {"comment": comment or f"Measurements of {listed(measurements)}."}
    ]
    files = {}
    for table in tables:
        file = f"{_stem(table.name)}.yaml"
        entry = {
            "name": table.name,
            "description": table.description,
            "keywords": words,
            "data_file": file,
        }
        files[file] = table.text
        if table.record is not None:
            files[_record_file(table.name)] = table.record
            about = (
                "The whole measurement, with how each source follows a prediction, for Pertinent."
            )
            entry["additional_resources"] = [
                {"description": about, "location": _record_file(table.name)}
            ]
        index.append(entry)
    text = yaml.dump_all(
        index, Dumper=_DUMPER, explicit_start=True, sort_keys=False, allow_unicode=True
    )
    _save({INDEX: f"# {_MARK} {pertinent.__version__}\n{text}", **files}, path)


def _save(files: Mapping[str, str], path: Path) -> None:
    _refuse_to_lose(path)
    with atomic(path) as scratch:
        if path.name.lower().endswith(".zip"):
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, text in files.items():
                    archive.writestr(name, text)
        elif path.name.lower().endswith((".tar.gz", ".tgz")):
            with tarfile.open(scratch, "w:gz", compresslevel=6) as tar:
                for name, text in files.items():
                    member = tarfile.TarInfo(name)
                    member.size = len(text.encode())
                    tar.addfile(member, BytesIO(text.encode()))
        else:
            scratch.mkdir()
            for name, text in files.items():
                (scratch / name).write_bytes(text.encode())


def _refuse_to_lose(path: Path) -> None:
    """A folder is replaced only if all that it holds is a submission of ours."""
    if not path.is_dir():
        return
    index = (path / INDEX).read_text("utf-8", "replace") if (path / INDEX).is_file() else ""
    ours = (
        {INDEX, *re.findall(r"(?:data_file|location): '?([\w.]+)", index)}
        if _MARK in index[:40]
        else set()
    )
    if others := sorted(file.name for file in path.iterdir() if file.name not in ours):
        raise InputError(
            f"{path} holds {listed(map(repr, others), 3)}, which a new submission would remove. "
            "Name a new or empty folder."
        )


def _stem(name: str) -> str:
    return (
        re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_").replace("submission", "submitted")
        or "table"
    )


def _record_file(name: str) -> str:
    return f"{_stem(name)}{stored.SUFFIX}"


class _Names:
    """Table names that are short enough, and whose file names differ."""

    def __init__(self) -> None:
        self._stems: set[str] = set()

    def new(self, wish: str) -> str:
        base = name = " ".join(wish.replace("/", " ").split())[:_MOST_NAME].strip() or "data"
        count = 1
        while _stem(name) in self._stems:
            count += 1
            name = f"{base[: _MOST_NAME - 5]} {count}"
        self._stems.add(_stem(name))
        return name


def _tables(
    wish: str, data: Measurement, description: str | None, names: _Names
) -> Iterator[_Table]:
    name, each = names.new(wish), parts(data)
    said: dict[str, str] = {}
    others: list[_Table] = []
    squared = data.unit and f"({data.unit})^2"
    for part in each:
        said[says.CORRELATION + part.label] = says.NONE if part.kind == "error" else says.FULL
        if part.kind == "covariance":
            table = names.new(f"{name[:24]} covariance {part.label}")
            said[says.CORRELATION + part.label] = says.TABLE + table + says.RELATIVE * part.relative
            about = f"Covariance of {name} from the source {part.label}. Bins are its rows, from 1."
            others += _matrix(table, about, "Covariance", squared, _absolute(part, data.values))
    if len(each) > 1 and any(part.kind != "error" for part in each) and len(data) <= MOST_TOTAL:
        about = f"Covariance of {name} from all sources. Bins are its rows, from 1."
        others += _matrix(
            names.new(f"{name[:36]} total covariance"),
            about,
            "Covariance",
            squared,
            data.covariance().dense(),
        )
    if data.smearing is not None:
        said[says.SMEARING] = names.new(f"{name[:44]} smearing")
        about = f"Smearing matrix of {name}. Multiply a true prediction by it before comparing."
        others += _matrix(
            said[says.SMEARING], about, "Smearing", None, data.smearing.matrix, _truth_axes(data)
        )
        if data.smearing.offset.any():
            said[says.OFFSET] = names.new(f"{name[:36]} smearing offset")
            about = f"Smearing offset of {name}. Add it to the smeared prediction."
            offsets = _variable("Offset", data.unit, _plain_rows(data.smearing.offset))
            others.append(_Table(said[says.OFFSET], about, _text(_axes(data), [offsets])))
    if limits := true_limits(data):
        about = (
            f"68% limits for the true contents of {name}, regularisation bias included. To compare "
            "a model, use the values with their covariance, and not these."
        )
        sides = [_variable(f"{k} limit", data.unit, _plain_rows(v)) for k, v in limits.items()]
        others.append(
            _Table(names.new(f"{name[:40]} true contents"), about, _text(_axes(data), sides))
        )
    said[says.DENSITY] = "yes" if data.density else "no"
    said[says.RECORD] = _record_file(name)
    values = _variable(wish, data.unit, _value_rows(data, each), said)
    about = description or f"Measured values of {name}, with each source of uncertainty."
    yield _Table(name, about, _text(_axes(data), [values]), stored.dumps(data))
    yield from others


def _absolute(part: Part, values: Array) -> Array:
    return part.numbers * np.outer(values, values) if part.relative else part.numbers


def _value_rows(data: Measurement, each: Sequence[Part]) -> Iterator[str]:
    sizes = [
        np.sqrt(_absolute(p, data.values).diagonal()) if p.kind == "covariance" else p.numbers
        for p in each
    ]
    columns = []
    for part, size in zip(each, sizes, strict=True):
        percent = part.relative and part.kind != "covariance"
        texts = (
            [f"'{Decimal(repr(v)).scaleb(2):f}%'" for v in size.tolist()]
            if percent
            else _floats(size)
        )
        start = f"{{label: {_flow(part.label)}, symerror: "
        columns.append([f"{start}{text}}}" for text in texts])
    # HEPData refuses a value whose errors are all zero.
    rows = zip(_floats(data.values), np.any(sizes, axis=0), zip(*columns, strict=True), strict=True)
    for value, has_errors, errors in rows:
        yield (
            f"{{value: {value}, errors: [{', '.join(errors)}]}}"
            if has_errors
            else f"{{value: {value}}}"
        )


def _axes(data: Measurement) -> list[str]:
    axes = []
    if data.bins is not None:
        axes = [
            _bin_axis(n, data.bins.low[:, i], data.bins.high[:, i])
            for i, n in enumerate(data.bins.names)
        ]
    axes += [_point_axis(name, _floats(column)) for name, column in distinct_columns(data).items()]
    return axes or [_point_axis("Bin", map(str, range(1, len(data) + 1)))]


def _truth_axes(data: Measurement) -> str:
    """The true bins in words, where they are not the measured ones."""
    truth = data.domain.bins
    if truth is None or (data.bins is not None and truth.matches(data.bins)):
        return ""
    if truth.edges is not None:
        lines = zip(truth.names, truth.edges, strict=True)
        edges = "; ".join(f"{name} = {', '.join(_floats(line))}" for name, line in lines)
        return f" The edges of the true bins, whose last axis runs fastest, are {edges}."
    return f" The true bins are {'; '.join(truth.label(i) for i in range(len(truth)))}."


def _matrix(
    name: str, about: str, what: str, unit: str | None, matrix: Array, truth: str | None = None
) -> Iterator[_Table]:
    i, j = (index.ravel() + 1 for index in np.indices(matrix.shape))
    titles = ("Bin i", "Bin j") if truth is None else ("Measured bin", "True bin")
    for number, start in enumerate(range(0, matrix.size, _MOST_ELEMENTS), 1):
        part = slice(start, start + _MOST_ELEMENTS)
        axes = [
            _point_axis(title, map(str, index[part].tolist()))
            for title, index in zip(titles, (i, j), strict=True)
        ]
        elements = _variable(what, unit, _plain_rows(matrix.ravel()[part]))
        yield _Table(
            name if number == 1 else f"{name} (part {number})",
            about + (truth or ""),
            _text(axes, [elements]),
        )


def _plain_rows(array: Array) -> Iterator[str]:
    return map("{{value: {}}}".format, _floats(array))


def _bin_axis(name: str, low: Array, high: Array) -> str:
    return _variable(name, None, map("{{low: {}, high: {}}}".format, _floats(low), _floats(high)))


def _point_axis(name: str, texts: Iterable[str]) -> str:
    return _variable(name, None, map("{{value: {}}}".format, texts))


def _variable(
    name: str, unit: str | None, rows: Iterable[str], said: Mapping[str, str] | None = None
) -> str:
    lines = [f"- header: {_flow({'name': name} | ({'units': unit} if unit else {}))}"]
    if said:
        lines += [
            "  qualifiers:",
            *(f"  - {_flow({'name': k, 'value': v})}" for k, v in said.items()),
        ]
    return "\n".join(lines) + "\n  values:\n  - " + "\n  - ".join(rows) + "\n"


def _text(independent: Sequence[str], dependent: Sequence[str]) -> str:
    return (
        f"independent_variables:\n{''.join(independent)}dependent_variables:\n{''.join(dependent)}"
    )


def _flow(thing: Any) -> str:
    """Text or a small table, on one line."""
    text = yaml.dump(
        [thing],
        Dumper=_DUMPER,
        default_flow_style=True,
        default_style='"',
        width=2**30,
        sort_keys=False,
        allow_unicode=True,
    )
    return re.sub(r'(?<=[{ ])"(name|units|value)": ', r"\1: ", text.strip()[1:-1])


def _floats(array: Array) -> list[str]:
    """Numbers as YAML 1.1 knows them, with a point before any exponent."""
    texts = map(repr, array.tolist())
    return [
        text if "." in text else text.replace("e", ".0e").replace("inf", ".inf") for text in texts
    ]
