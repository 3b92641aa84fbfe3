"""The report: results in, one offline HTML page out."""

import base64
import io
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.response import Response
from pertinent.models.universes import Universes
from pertinent.report.blocks import MOST_ROWS, Picture
from pertinent.report.provenance import provenance
from pertinent.report.sections import blocks_of, headline_of, snake_name
from pertinent.report.summaries import findings_of, heading_of

_PAGE_INCHES = 10.0
_STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.edgecolor": "#59636e",
    "axes.linewidth": 0.7,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "xtick.direction": "in",
    "xtick.major.pad": 5.5,
    "ytick.direction": "in",
    "svg.hashsalt": "pertinent",
}


def report(results: Any, path: str | PathLike[str], *, title: str | None = None) -> None:
    """Write one self-contained HTML page: the findings, then a section for each result.

    `results` is one result, a list of them, or a dict by name such as `pertinent.read` returns.
    """
    from pertinent.io import write_text

    if not isinstance(path, str | PathLike):
        raise InputError("Give the results first, then the path: report(results, 'report.html').")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML page, so end the name {path} in .html.")
    write_text(Path(path), render(results, title))


def render(results: Any, title: str | None = None) -> str:
    """The page as text."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    named = _named(results)
    origin = (
        named.pop("provenance") if isinstance(named.get("provenance"), Mapping) else provenance()
    )
    if not named:
        raise InputError("There is nothing to report. Give at least one result.")
    for name, result in named.items():
        if not isinstance(result, Record):
            raise InputError(
                f"{name!r} is a {type(result).__name__}, which a report cannot show. Give "
                "measurements, or the results of fit, unfold, diagnose, ensemble and the like."
            )
    order = sorted(named, key=lambda name: _is_input(name, named))
    content = {name: list(blocks_of(named[name])) for name in order}
    sections = [
        {
            "name": name,
            "title": heading_of(named[name]),
            "inner": _is_part(name, named),
            "groups": [
                (kind, list(blocks))
                for kind, blocks in groupby(content[name], lambda block: type(block).__name__)
            ],
        }
        for name in order
    ]
    headlines = {
        name: headline_of(named[name], () if _is_part(name, named) else content[name])
        for name in order
        if not _is_input(name, named)
    }
    environment = Environment(
        loader=PackageLoader("pertinent.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        title=title or origin.get("title") or "Analysis report",
        origin=origin,
        findings=findings_of(named),
        anchors={name: f"result-{number}" for number, name in enumerate(named, 1)},
        glance={name: facts for name, facts in headlines.items() if facts},
        sections=sections,
        placed=_placed,
        image=_image,
        most_rows=MOST_ROWS,
    )


def _placed(pictures: list[Picture]) -> Iterator[tuple[Picture, str]]:
    """Each picture with its place in a row. One without a partner has its caption beside it."""
    for wide, group in groupby(pictures, lambda picture: picture.wide):
        run = list(group)
        for number, picture in enumerate(run, 1):
            yield (
                picture,
                "wide" if wide else "lone" if number == len(run) and number % 2 else "half",
            )


def _is_part(name: str, named: Mapping[str, Any]) -> bool:
    """Whether this is ``"fit.intervals"`` or the like, which belongs under ``"fit"``."""
    return name.rpartition(".")[0] in named


def _is_input(name: str, named: Mapping[str, Any]) -> bool:
    """Whether this is what went in, which a reader wants after what came out."""
    owner = named[name.rpartition(".")[0] if _is_part(name, named) else name]
    return type(owner) in (Measurement, Response, Universes)


def _named(results: Any) -> dict[str, Any]:
    if isinstance(results, Mapping):
        return {str(name): result for name, result in results.items()}
    named: dict[str, Any] = {}
    seen: Counter[str] = Counter()
    for result in results if isinstance(results, list | tuple) else [results]:
        name = getattr(result, "name", None) or snake_name(type(result)).replace("_", " ")
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = result
    return named


def _image(picture: Picture) -> str:
    """The picture as a data address. As an image, its text and ids stay apart from the page's."""
    from matplotlib import style
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    size = (_PAGE_INCHES if picture.wide else _PAGE_INCHES / 2, picture.height)
    buffer = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(size, dpi=170, layout="constrained")
        canvas: Any = FigureCanvasSVG(figure)
        picture.draw(figure.add_subplot())
        # savefig would draw it twice.
        canvas.print_svg(buffer, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
