"""One measurement from the keys that name its parts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, numbers
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.findings import Finding, ranked
from pertinent.core.measurement import Measurement
from pertinent.core.parsing import index_for
from pertinent.core.smearing import Smearing
from pertinent.core.sources import Matrix
from pertinent.io.attached import record_findings, whole_record
from pertinent.io.disk import PathLike, about
from pertinent.io.document import Document, Item, Unsettled
from pertinent.io.files import Files
from pertinent.io.headers import identifier
from pertinent.io.keys import Keys, SmearingKeys, amended, indices
from pertinent.io.loader import Loader, is_reference, references
from pertinent.io.rows import concatenated, taken
from pertinent.io.table import split_unit
from pertinent.io.uncertainty import SourceBuilder

# Keys that only say how to find a measurement, or what to do with it once it is whole.
_AFTERWARDS = {"values", "select", "rebin", "name", "unit", "separator", "decimal", "header"}
_NEGLIGIBLE = 0.03  # of the median error
_COVARIANCE = re.compile("cov|corr", re.IGNORECASE)
_SMEARING = re.compile(r"smear|regulari[sz]ation|(?<![a-z])(a_?c|m_?reg)(?![a-z])", re.IGNORECASE)


def assemble(files: Files, path: PathLike | None, given: Mapping[str, Any]) -> Measurement:
    """The measurement that the keys describe. Bare names in them are items of the file `path`."""
    given = {key: value for key, value in given.items() if value is not None}
    keys = Keys.of(given)
    files = files.spelled(keys.separator, keys.decimal, keys.header)
    if path is None and keys.values is None:
        raise InputError("Name the file that holds the data with file, or give values.")
    home, name = (None, None) if path is None else files.locate(path)
    if name is not None and keys.values is not None:
        raise InputError(f"Both {path} and values name the values. Keep one of them.")
    rows = _rows(Loader(files, home), name, given)
    loader = Loader(files, home, rows)
    if rows.record is not None and not set(given) - _AFTERWARDS - {"sources"}:
        whole = whole_record(rows, _build(Loader(files, home, rows), rows.keys, {}))
        if whole is not None and not set(keys.sources or ()) & set(whole.uncertainty):
            return finished(loader, extended(Loader(files, home), whole, keys), keys)
    measurement = _build(loader, _with_defaults(rows.keys, given), given)
    notes = [] if rows.record is None else record_findings(rows)
    each = [None] if keys.values is None else references(keys.values) or []
    if len(each) == 1 and rows.record is None:
        document, inner = (home, name) if each[0] is None else loader.locate(each[0])
        assert document is not None
        notes += _unused_matrices(document, inner, measurement, {**rows.keys, **given})
    return finished(loader, _noted(measurement, notes), keys)


def _noted(measurement: Measurement, notes: list[Finding]) -> Measurement:
    if not notes:
        return measurement
    return measurement.changed(findings=ranked([*notes, *measurement.findings]))


def extended(loader: Loader, measurement: Measurement, keys: Keys) -> Measurement:
    """A measurement that is whole, with the sources that the keys add."""
    if not keys.sources:
        return measurement
    loader.rows = Item("the stored measurement", measurement.values, bins=measurement.bins)
    return measurement.with_sources(SourceBuilder(loader, Keys(sources=keys.sources)).build()[0])


def _unused_matrices(
    document: Document, name: str | None, measurement: Measurement, keys: Mapping[str, Any]
) -> list[Finding]:
    """A covariance or a smearing that lies beside the values, and that no key names."""
    correlated = any(isinstance(source, Matrix) for source in measurement.uncertainty.values())
    if (correlated and "smearing" in keys) or "errors" in keys or keys.get("counts"):
        return []
    titles = document.matrices(name, len(measurement))
    found = []
    if not correlated and (names := [n for n, t in titles.items() if _COVARIANCE.search(t)]):
        message = (
            f"{document.path.name} also holds {listed(map(repr, names), 4)}. If such a matrix "
            "belongs to these values, give it as covariance or correlation: without it, their "
            "correlations are lost."
        )
        found.append(Finding("covariance_unused", "warning", message, {"names": tuple(names)}))
    if "smearing" not in keys and (names := [n for n, t in titles.items() if _SMEARING.search(t)]):
        message = (
            f"{document.path.name} also holds {listed(map(repr, names), 4)}, which looks like a "
            "smearing matrix. Give it as smearing, or say smearing = false if it does not apply."
        )
        found.append(Finding("smearing_missing", "warning", message, {"names": tuple(names)}))
    return found


def finished(loader: Loader, measurement: Measurement, keys: Keys) -> Measurement:
    """The measurement after `select` and `rebin`, under its `name` and `unit`."""
    if keys.select is not None:
        with about("select"):
            measurement = measurement.select(_selection(measurement, keys.select))
    if keys.rebin is not None:
        with about("rebin"):
            coarser = loader.bins(keys.rebin, "rebin")
            # Edges without names are those of the measurement's own axes.
            own = measurement.bins
            if (
                own is not None
                and own.ndim == coarser.ndim
                and set(own.names) != set(coarser.names)
            ):
                coarser = coarser.changed(names=own.names)
            measurement = measurement.rebin(coarser)
    labels = {key: getattr(keys, key) for key in ("name", "unit") if getattr(keys, key)}
    return measurement.changed(**labels) if labels else measurement


def _mentioned(given: Any) -> Iterator[Any]:
    if is_reference(given):
        yield given
    elif isinstance(given, Mapping):
        for part in given.values():
            yield from _mentioned(part)
    else:
        yield from references(given) or ()


def _rows(loader: Loader, name: str | None, given: Mapping[str, Any]) -> Item:
    """The values, with what their files store beside them."""
    each = references(given["values"]) if "values" in given else None
    if "values" in given and each is None:
        return Item("values", np.atleast_1d(numbers(given["values"], "the values")))
    arrays = ("errors", "quoted", "variances", "x", "bins", "sources")
    named = [loader.locate(r) for key in arrays if key in given for r in _mentioned(given[key])]
    items = []
    for document, inner in map(loader.locate, each) if each else [(loader.home, name)]:
        assert document is not None
        others = [other for home, other in named if home is document and other]
        items.append(document.measured(inner, given, others))
    if len(items) > 1 and any(item.root_grid for item in items):
        if "fastest" not in given:
            raise InputError(
                'To put grids end to end, say which index runs fastest: fastest="x" or "y".'
            )
        items = [_flat(item, given["fastest"]) for item in items]
    return concatenated(items)


def _flat(item: Item, fastest: str) -> Item:
    order = (
        np.arange(item.values.size).reshape(item.values.shape).ravel("F" if fastest == "x" else "C")
    )
    return replace(taken(item, order), bins=item.bins and item.bins.select(order))


def _with_defaults(own: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The user's keys, and those of the file that they do not overrule."""
    overruled = set()
    if {"covariance", "correlation", "counts", "variances"} & set(given):
        overruled = {"covariance", "correlation", "counts", "sources"}
    elif "errors" in given:
        overruled = {"counts", "sources", "quoted"}
    keys = {key: value for key, value in own.items() if key not in overruled} | dict(given)
    if (
        "sources" in own
        and "sources" not in overruled
        and isinstance(given.get("sources"), Mapping)
    ):
        keys["sources"] = dict(own["sources"])
        for name, source in given["sources"].items():
            own_source = own["sources"].get(name)
            keys["sources"][name] = amended(own_source, source)
            if own_source and source is False:
                del keys["sources"][name]
                keys.pop("quoted", None)
    return keys


def _build(loader: Loader, all_keys: Mapping[str, Any], given: Mapping[str, Any]) -> Measurement:
    keys = Keys.of(all_keys)
    if keys.scale == 0 or (keys.covariance_scale is not None and keys.covariance_scale <= 0):
        raise InputError("scale cannot be zero, and covariance_scale must be positive.")
    bins = _settle_rows(loader, keys)
    rows = loader.rows
    sources, quoted = SourceBuilder(loader, keys).build()
    if not sources:
        raise Unsettled(
            f"{rows.label} stores no errors, and none are made up. Give errors, covariance or "
            "sources, or say counts = true if the values are counts."
        )
    x = rows.x if keys.x is None else _points(loader, keys.x)
    if keys.x is None and keys.bins is not None:
        x = None
    elif keys.bins is None and bins is not None and isinstance(x, np.ndarray | Mapping):
        clash = set(bins.names) & set(x if isinstance(x, Mapping) else ["x"])
        bins = None if clash else bins
    smearing = None if keys.smearing is None or keys.smearing is False else _smearing(loader, keys)
    with about(rows.label):
        measurement = Measurement(
            rows.values * keys.scale,
            sources,
            x=x,
            bins=bins,
            density=bool(keys.density),
            smearing=smearing,
            unit=rows.unit if keys.scale == 1 else None,
            quoted=quoted,
        )
    if "density" not in given and keys.bins is None and not keys.counts and rows.record is None:
        loader.findings += _density_finding(measurement, rows.label)
    return _noted(measurement, [*loader.findings, *_forgotten_fractions(measurement, keys)])


def _forgotten_fractions(measurement: Measurement, keys: Keys) -> Iterator[Finding]:
    """``shifts = 0.05`` without ``relative``, where so small an amount could not matter."""
    for name, source in (keys.sources or {}).items():
        if not isinstance(source, Mapping) or set(source) != {"shifts"}:
            continue
        shift = source["shifts"]
        if isinstance(shift, float) and 0 < shift < 1:
            ratio = shift * abs(keys.scale) / np.median(measurement.errors)
            if ratio < _NEGLIGIBLE:
                message = (
                    f"The source {name!r} moves each value by {shift:g}, which is nothing beside "
                    f"their other errors. If {100 * shift:g}% is meant, add relative = true; if "
                    "not, relative = false."
                )
                yield Finding("negligible_shift", "warning", message, {"ratio": float(ratio)})


def _settle_rows(loader: Loader, keys: Keys) -> Bins | None:
    """Find the bins, and make the values flat, in their order and without a closing row."""
    rows = loader.rows
    bins = rows.bins
    if keys.bins is not None:
        bins = None if keys.bins is False else loader.bins(keys.bins, "bins")
    size = rows.values.size
    if bins is not None and rows.present is not None and len(bins) == len(rows.present) > size:
        bins = bins.select(np.flatnonzero(rows.present))
    if bins is not None and bins.ndim == 1 and bins.edges is not None and len(bins) == size - 1:
        if rows.values.ravel()[-1] != 0:
            raise InputError(
                f"{rows.label} has {size} values, and there are as many edges. Add a last row with "
                "the upper edge, or give the column as points, with x."
            )
        rows, loader.closing = taken(rows, slice(-1)), True
    shape = rows.values.shape if rows.values.ndim > 1 else () if bins is None else bins.shape
    if sum(length > 1 for length in shape) > 1 and np.prod(shape) == rows.values.size:
        loader.grid, loader.fastest = shape, keys.fastest
    if (
        bins is not None
        and rows.values.ndim > 1
        and bins.ndim > 1
        and bins.edges
        and shape != bins.shape
    ):
        raise InputError(f"{rows.label} has shape {shape}, but the bins have {bins.shape}.")
    loader.rows = rows
    if loader.grid is not None or rows.values.ndim != 1:
        loader.rows = taken(rows, loader.order(None) if rows.values.ndim == 1 else slice(None))
    return bins


def _points(loader: Loader, given: Any) -> Array | dict[str, Array] | None:
    """Points. Columns that are named one by one keep their names, and a single one is also x."""
    if given is False:
        return None
    if isinstance(given, Mapping):
        return {k: loader.per_value(loader.item(v, f"x.{k}"), f"x.{k}") for k, v in given.items()}
    items = [loader.item(part, "x") for part in references(given) or [given]]
    if len(items) > 1 and sum(len(item.values) for item in items) == loader.rows.values.size:
        items = [loader.item(given, "x")]
    array = np.column_stack([np.atleast_1d(loader.per_value(item, "x")) for item in items])
    names = [identifier(split_unit(name)[0]) for item in items for name in item.columns]
    if array.shape[1] == 1:
        alias = names[0] if names and names[0].lower() not in ("", "x") else None
        return {"x": array[:, 0], alias: array[:, 0]} if alias else array[:, 0]
    if len(set(filter(None, names))) != array.shape[1]:
        raise InputError('Give each column of x a name, as in x = {energy = "1", angle = "2"}.')
    return dict(zip(names, array.T, strict=True))


def _smearing(loader: Loader, keys: Keys) -> Smearing:
    if isinstance(keys.smearing, Smearing):
        return keys.smearing
    given = keys.smearing if isinstance(keys.smearing, Mapping) else {"matrix": keys.smearing}
    how = SmearingKeys.of(given, "smearing")
    if how.matrix is None:
        raise InputError("In smearing: The key 'matrix' is missing.")
    size = loader.rows.values.size
    matrix = loader.raw_matrix(how.matrix, "smearing", size, False)
    matrix = matrix.T if how.transpose else matrix
    for axis, key in enumerate(("rows", "columns")):
        if (chosen := getattr(how, key)) is not None:
            count = matrix.shape[axis]
            matrix = matrix.take(index_for(count, indices(chosen, count, key)), axis)
    if len(matrix) != size:
        remedy = (
            "give smearing = {matrix = ..., transpose = true}"
            if matrix.shape[1] == size
            else f'if it has flow bins, choose with smearing = {{matrix = ..., rows = "0:{size}"}}'
        )
        label = how.matrix if is_reference(how.matrix) else "The smearing"
        raise InputError(
            f"{label} is {matrix.shape[0]} × {matrix.shape[1]}, but it needs a row for each of "
            f"the {size} values: {remedy}."
        )
    order = loader.order(None)
    matrix = matrix[order][:, order] if matrix.shape[1] == size else matrix[order]
    offset = None
    if how.offset is not None:
        offset = loader.per_value(loader.item(how.offset, "offset"), "offset") * keys.scale
    truth = None if how.truth_bins is None else loader.bins(how.truth_bins, "truth_bins")
    density = bool(keys.density if how.density is None else how.density)
    return Smearing(matrix, offset=offset, truth_bins=truth, density=density)


def _density_finding(measurement: Measurement, label: str) -> list[Finding]:
    if measurement.bins is None or np.allclose(measurement.bins.volumes, 1):
        return []
    taken_as, other = (
        ("per unit bin width", "false")
        if measurement.density
        else ("the contents of their bins", "true")
    )
    message = (
        f"The values of {label} are taken to be {taken_as}, which matters to a formula and to "
        f"rebinning. If they are not, say density = {other}."
    )
    return [Finding("density_assumed", "info", message, {"density": measurement.density})]


def _selection(measurement: Measurement, given: Any) -> Any:
    """Indices, or a range for each named coordinate; a bin must lie wholly within it."""
    if not isinstance(given, Mapping):
        return indices(given, len(measurement), "select")
    spans = {name: (column, column) for name, column in measurement.columns.items()}
    if (bins := measurement.bins) is not None:
        spans |= {name: (bins.low[:, i], bins.high[:, i]) for i, name in enumerate(bins.names)}
    inside = np.ones(len(measurement), dtype=bool)
    for name, limits in given.items():
        if name not in spans:
            raise unknown("coordinate", name, spans)
        bounds = numbers(limits, f"the range of {name}", finite=False)
        if bounds.shape != (2,):
            raise InputError(f"Give the range of {name} as [lowest, highest].")
        slack = 1e-9 * np.abs(np.where(np.isfinite(bounds), bounds, 0))
        inside &= (spans[name][0] >= bounds[0] - slack[0]) & (
            spans[name][1] <= bounds[1] + slack[1]
        )
        if not inside.any():
            raise InputError(
                f"The selection leaves no bin: {name} runs from {spans[name][0].min():g} to "
                f"{spans[name][1].max():g}. Give a range that holds whole bins, in that unit."
            )
    return inside
