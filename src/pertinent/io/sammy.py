"""SAMMY's data files: ``.twenty`` with the values, and ``.idc`` with their covariance in parts."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, require
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.io.cells import to_numbers
from pertinent.io.disk import read_text
from pertinent.io.document import UNLABELLED, Document, Errors, Item, Unsettled, shape_in_words

_WIDTH = 20
_SECTIONS = re.compile(
    r"^[ \t]*(number of data|free|partial|uncertaint|correlation)(.*)$",
    re.IGNORECASE | re.MULTILINE,
)


class SammyFile(Document):
    """Either file opens both, if the other lies beside it under the same name."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._is_idc = path.suffix.lower() == ".idc"
        self._arrays = _idc(path) if self._is_idc else _twenty(path)

    @lazy
    def _partner(self) -> "SammyFile | None":
        suffix = ".twenty" if self._is_idc else ".idc"
        for path in map(self.path.with_suffix, (suffix, suffix.upper())):
            if path.is_file():
                self.paths.append(path)
                return SammyFile(path)
        return None

    def contents(self) -> dict[str, str]:
        return {name: f"{shape_in_words(a.shape)} numbers" for name, a in self._arrays.items()}

    def item(self, name: str | None) -> Item:
        name = self._find(name, self._arrays, "array")
        return Item(f"{self.title}:{name}", self._arrays[name], columns=(name,))

    def measured(self, name: str | None, keys: Mapping[str, Any], taken: Collection[str]) -> Item:
        settled = {"errors", "covariance", "correlation"} & set(keys)
        data = self._partner if self._is_idc else self
        if data is None:
            raise Unsettled(
                f"{self.path} holds a covariance but no values. Read the .twenty file, and give "
                "this one as its covariance."
            )
        if name is not None and not (
            self is data and self._find(name, self._arrays, "array") == "values"
        ):
            return self.item(name)
        arrays = data._arrays
        item = Item(
            data.title,
            arrays["values"],
            {UNLABELLED: Errors(arrays["errors"])},
            x=arrays["energy"],
        )
        parts = self if self._is_idc else None if settled else self._partner
        if parts is None:
            return item
        own = {"sources": parts.sources(item), "quoted": arrays["errors"]}
        message = (
            f"The covariance is that of {parts.path.name}, which lies beside the data. To take the "
            'total errors as independent instead, give errors = "errors".'
        )
        notes = () if self._is_idc else (Finding("idc_used", "info", message),)
        return replace(item, errors={}, keys=own, findings=notes)

    def sources(self, rows: Item) -> Mapping[str, Any] | None:
        if not self._is_idc:
            return None
        arrays = self._arrays
        index = self._rows_at(rows)
        return {
            "stat": {"errors": arrays["stat"][index]},
            "reduction": {"shifts": arrays["shifts"][index], "correlation": arrays["correlation"]},
        }

    def _rows_at(self, rows: Item) -> Array:
        """The row of this file for each of the data's energies."""
        own = self._arrays["energy"]
        wanted = rows.x.get("x") if isinstance(rows.x, Mapping) else rows.x
        if wanted is None or (wanted.shape == own.shape and np.allclose(wanted, own, 1e-7, 0)):
            return np.arange(len(own))
        order = np.argsort(own)
        middles = (own[order][1:] + own[order][:-1]) / 2
        index: Array = order[np.searchsorted(middles, wanted)]
        if (far := ~np.isclose(own[index], wanted, 1e-7, 0)).any():
            raise InputError(
                f"{self.path} has no row for the energy {wanted[far][0]:.10g} of {rows.label}. "
                "Give the .idc file that was made with these data."
            )
        return index


def _numbers(words: list[str], where: str) -> Array:
    values = to_numbers(words, ".")
    if np.isnan(values).any():
        raise InputError(
            f"{where} has {words[np.isnan(values).argmax()][:30]!r} among its numbers."
        )
    return values


def _twenty(path: Path) -> dict[str, Array]:
    words: list[str] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        row = line.partition("#")[0].split()
        if row and len(row) != 3 and len(line.rstrip()) > 2 * _WIDTH:
            # Numbers that fill their twenty characters have no space between them.
            row = [line[start : start + _WIDTH].strip() for start in range(0, 3 * _WIDTH, _WIDTH)]
        if row and (len(row) != 3 or not all(row)):
            raise InputError(
                f"{path}, line {number}: expected an energy, a value and an error, and found "
                f"{line.strip()[:60]!r}. Complete the line, or start it with #."
            )
        words += row
    if not words:
        raise InputError(f"{path} holds no rows of numbers.")
    columns = _numbers(words, str(path)).reshape(-1, 3).T
    require(columns[2] >= 0, columns[2], f"the errors in {path}", "An error is a size.")
    return dict(zip(("energy", "values", "errors"), columns, strict=True))


def _idc(path: Path) -> dict[str, Array]:
    parts = _SECTIONS.split(re.sub(r"#.*", "", read_text(path).replace("\xa0", " ")))
    titles = [title.lower().replace("partial", "free") for title in parts[1::3]]
    bodies = {title: body.split() for title, body in zip(titles, parts[3::3], strict=True)}
    declared = re.search(r"\d+", parts[2]) if titles[:1] == ["number of data"] else None
    if declared is None or "free" not in bodies:
        raise InputError(
            f"{path} is not an .idc file: it must start with 'Number of data-reduction "
            "parameters = N', and then 'Free-format partial derivatives'."
        )
    count = int(declared[0])
    table, sigma, triangle = (
        _numbers(bodies.get(title, []), str(path))
        for title in ("free", "uncertaint", "correlation")
    )
    expected = [
        ("rows of derivatives", not len(table) or len(table) % (count + 2)),
        ("uncertainties of the parameters", len(sigma) != count),
        ("correlations", "correlation" in bodies and len(triangle) != count * (count - 1) // 2),
    ]
    for what, wrong in expected:
        if wrong:
            raise InputError(
                f"The {what} in {path} are not those of {count} parameters. The file may be cut "
                "short: copy it again."
            )
    correlation = np.eye(count)
    if len(triangle):
        lower = np.tril_indices(count, -1)
        correlation[lower] = correlation[lower[::-1]] = triangle
    table = table.reshape(-1, count + 2)
    return {
        "energy": table[:, 0],
        "stat": table[:, 1],
        "derivatives": table[:, 2:],
        "sigma": sigma,
        "shifts": table[:, 2:] * sigma,
        "correlation": correlation,
    }
