"""ROOT's histograms, graphs, matrices and vectors as items."""

from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.io.document import UNLABELLED, Errors, Item, Unsettled, is_density, x_errors_unused

_POLY_FLOW = 9  # a TH2Poly keeps the nine regions around its bins before them


def is_histogram(classname: str) -> bool:
    """Whether this is a histogram or profile on a grid."""
    return classname.startswith(("TH1", "TH2", "TH3", "TProfile")) and classname != "TH2Poly"


def convert(thing: Any, label: str, flow: str | None = "drop") -> Item:
    """The item for an object. With no `flow`, flow bins are left out and a finding says so."""
    kind = thing.classname
    if is_histogram(kind):
        return _histogram(thing, label, flow)
    if kind == "TH2Poly":
        return _polygons(thing, label)
    if kind in ("TGraph", "TGraphErrors", "TGraphAsymmErrors", "TGraphBentErrors"):
        return _graph(thing, label)
    if kind.startswith(("TMatrixT<", "TMatrixTSym<")):
        return Item(label, _matrix(thing))
    if kind.startswith("TVectorT<"):
        return Item(label, _floats(thing, "fElements"))
    if kind.startswith("TParameter<"):
        return Item(label, _floats(thing, "fVal"))
    raise Unsettled(
        f"{label} is a {kind}. Name a histogram, graph, matrix, vector or branch; "
        "`pertinent check FILE` lists them."
    )


def _floats(thing: Any, member: str) -> Array:
    return np.asarray(thing.member(member), dtype=float)


def _matrix(thing: Any) -> Array:
    elements, rows = _floats(thing, "fElements"), thing.member("fNrows")
    if elements.size == rows * thing.member("fNcols"):
        return elements.reshape(rows, -1)
    matrix = np.empty((rows, rows))
    upper = np.triu_indices(rows)
    matrix[upper] = matrix[upper[::-1]] = elements
    return matrix


def _histogram(thing: Any, label: str, flow: str | None) -> Item:
    values = np.asarray(thing.values(flow=True), dtype=float)
    profile = thing.classname.startswith("TProfile")
    # uproot answers with the square root of the contents where no errors are stored.
    variances = None
    if profile:
        variances = np.asarray(thing.errors(flow=True), dtype=float) ** 2
    elif len(squares := thing.member("fSumw2")) == values.size and np.any(squares):
        variances = np.asarray(squares, dtype=float).reshape(values.shape, order="F")
    edges = [np.asarray(axis.edges(flow=flow == "keep"), dtype=float) for axis in thing.axes]
    inside = (slice(1, -1),) * values.ndim
    findings = []
    if flow is None and not profile:
        outside = values.copy()
        outside[inside] = 0
        if outside.any():
            message = (
                f"The flow bins of {label} hold {outside.sum():.4g}, beside "
                f"{values[inside].sum():.4g} in its bins, and are left out. "
                'Say flow = "drop" to confirm that, "keep" to make them bins, or "add" to add '
                "them to the outermost bins."
            )
            findings.append(
                Finding("flow_left_out", "info", message, {"content": float(outside.sum())})
            )
    if flow == "add":
        if profile:
            raise InputError(
                f'{label} holds means, which cannot be added. Use flow = "drop" or "keep".'
            )
        values, variances = _folded(values), None if variances is None else _folded(variances)
    if flow != "keep":
        values, variances = values[inside], None if variances is None else variances[inside]
    keys: dict[str, Any] = {}
    if (
        variances is not None
        and np.array_equal(variances, values)
        and np.array_equal(values, values.round())
    ):
        keys["counts"] = True
    value_axis = thing.member("fYaxis" if values.ndim == 1 else "fZaxis")
    if profile or is_density(value_axis.member("fTitle")):
        keys["density"] = True
    return Item(
        label,
        values,
        {} if variances is None else {UNLABELLED: Errors(np.sqrt(variances))},
        Bins.grid(*edges),
        findings=tuple(findings),
        keys=keys,
        root_grid=values.ndim > 1,
        histogram=thing,
    )


def _folded(array: Array) -> Array:
    """The contents, with each flow bin added to the bin beside it."""
    array = array.copy()
    for axis in range(array.ndim):
        view = np.moveaxis(array, axis, 0)
        view[1] += view[0]
        view[-2] += view[-1]
    return array


def _polygons(thing: Any, label: str) -> Item:
    cells = list(thing.member("fBins"))
    values = np.array([cell.member("fContent") for cell in cells], dtype=float)
    squares = _floats(thing, "fSumw2")
    errors = {}
    if len(squares) == len(cells) + _POLY_FLOW and squares.any():
        errors[UNLABELLED] = Errors(np.sqrt(squares[_POLY_FLOW:]))
    rectangles = [_rectangle(cell.member("fPoly")) for cell in cells]
    if any(corners is None for corners in rectangles):
        message = (
            f"Some bins of {label} are not rectangles, so its values are read without bins. "
            "Give a model as one prediction for each."
        )
        return Item(label, values, errors, findings=(Finding("bins_not_boxes", "info", message),))
    corners = np.array(rectangles)
    return Item(label, values, errors, Bins.boxes(corners[:, 0], corners[:, 1]))


def _rectangle(outline: Any) -> Array | None:
    """The lower and upper corners of an outline that is an upright rectangle."""
    if outline.classname != "TGraph":
        return None
    points = np.stack([_floats(outline, "fX"), _floats(outline, "fY")], axis=1) + 0.0
    corners = np.array([points.min(axis=0), points.max(axis=0)])
    at_corner = (points[:, None] == corners).any(axis=1).all()
    return corners if at_corner and len(np.unique(points, axis=0)) == 4 else None


def _graph(thing: Any, label: str) -> Item:
    x, y = _floats(thing, "fX"), _floats(thing, "fY")

    def sides(axis: str) -> tuple[Array, Array]:
        names = (
            (f"fE{axis}",) * 2
            if thing.has_member(f"fE{axis}")
            else (f"fE{axis}low", f"fE{axis}high")
        )
        below, above = (
            _floats(thing, n) if thing.has_member(n) else np.zeros(len(x)) for n in names
        )
        return below, above

    down, up = sides("Y")
    errors = {}
    if down.any() or up.any():
        errors[UNLABELLED] = Errors(up, None if np.array_equal(up, down) else -down)
    left, right = sides("X")
    low, high = x - left, x + right
    if (
        len(x) > 1
        and np.all(high > low)
        and np.all(np.abs(low[1:] - high[:-1]) < 1e-5 * (high - low)[1:])
    ):
        # Error bars in x that touch are bins, and a point drawn for a bin is its mean height.
        return Item(label, y, errors, Bins.grid(np.append(low, high[-1])), keys={"density": True})
    notes = (x_errors_unused(label),) if left.any() or right.any() else ()
    return Item(label, y, errors, x=x, findings=notes)
