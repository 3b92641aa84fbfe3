"""The sources of a measurement, from its keys and from the errors that its file stores."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, numbers, require
from pertinent.core.errors import InputError, unknown
from pertinent.core.matrices import checked_correlation
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Matrix, Poisson, Prediction, Shared, Source
from pertinent.io import stored_errors as stored
from pertinent.io.disk import about
from pertinent.io.document import UNLABELLED, Errors
from pertinent.io.keys import Keys, SourceKeys, amended
from pertinent.io.loader import Loader, is_reference, references
from pertinent.io.parts import proportional

TOTAL = "total"


def _is_unshared(source: Any) -> bool:
    """Whether this entry of `sources` brings errors or a covariance of its own."""
    if isinstance(source, Mapping):
        return bool({"errors", "covariance", "poisson"} & set(source))
    return source is not False and not isinstance(source, Shared)


class SourceBuilder:
    """`covariance`, `correlation`, `errors` and `counts` each give the whole uncertainty, in place
    of the file's own errors. `sources` adds to it, or changes the parts that it names."""

    def __init__(self, loader: Loader, keys: Keys) -> None:
        self._loader, self._keys = loader, keys
        self._values = loader.rows.values * keys.scale
        self._used: dict[str, Errors] = {}
        self._assumed: dict[str, bool] = {}
        self._quoted: Errors | None = None
        self._parts: dict[str, Any] = {}
        self._stored = self._own_errors()

    def build(self) -> tuple[dict[str, Source], Array | None]:
        """The named sources, and the quoted total errors if there are any besides."""
        keys, rule = self._keys, self._keys.asymmetric
        sources = self._whole()
        if not isinstance(keys.sources or {}, Mapping):
            raise InputError("Give sources as a table of names, as in {norm = {shifts = 0.05}}.")
        added: dict[str, Source] = {}
        if len(self._stored) > 1:
            self._keep_the_rest()
        if TOTAL in (keys.sources or {}) and list(self._stored) == [UNLABELLED]:
            self._stored = {TOTAL: self._stored[UNLABELLED]}  # as it is called without sources
        for name, given in (keys.sources or {}).items():
            if given is False and name not in {*self._stored, *sources}:
                raise unknown("source", name, [*self._stored, *sources])
            with about(f"sources.{name}"):
                given = amended(self._parts.get(name), given)
                added |= {} if given is False else self._sources(name, given)
            self._stored.pop(name, None)
            sources.pop(name, None)
        self._set_totals_aside(added)
        for label, errors in self._stored.items():
            sources[TOTAL if label == UNLABELLED and not added else label] = self._plain(
                label, errors
            )
        if keys.proportional:
            sources = self._as_fractions(sources)
        if keys.quoted is False:
            self._quoted = None
        elif keys.quoted is not None:
            quoted = self._errors(keys.quoted, "quoted", SourceKeys(percent=keys.percent))
            self._quoted = stored.combined(quoted.values(), self._values, rule)
        self._loader.findings += stored.assumption_findings(self._assumed)
        self._loader.findings += stored.asymmetry_findings(self._used, rule)
        if self._quoted is None or False in (keys.sources or {}).values():
            return sources | added, None
        total = np.abs(stored.absolute(self._quoted, self._values).plus)
        return sources | added, np.broadcast_to(total, self._values.shape)

    def _own_errors(self) -> dict[str, Errors]:
        """The errors that `errors` names, or else those that lie beside the values."""
        keys = self._keys
        how = SourceKeys(relative=keys.relative and keys.covariance is None, percent=keys.percent)
        if keys.errors is not None:
            return self._errors(keys.errors, "errors", how)
        own = {label: self._in_units(e, how) for label, e in self._loader.rows.errors.items()}
        return stored.with_total_named(own, self._values, keys.asymmetric)

    def _in_units(self, errors: Errors, how: SourceKeys) -> Errors:
        if errors.relative or how.relative or how.percent:
            factor = 0.01 if how.percent and not errors.relative else 1.0
            return stored.scaled(errors, factor * (how.scale or 1.0), relative=True)
        factor = how.scale or self._keys.scale
        return errors if factor == 1 else stored.scaled(errors, factor, relative=False)

    def _errors(self, given: Any, key: str, how: SourceKeys) -> dict[str, Errors]:
        """Errors in one column or several, by name."""
        item = self._loader.item(given, key)
        array = self._loader.per_value(item, key)
        with about(item.label):
            require(array >= 0, array, key, "An error is a size: for signed ones, use shifts.")
        how = replace(how, percent=how.percent or item.percent)
        if array.ndim < 2:
            return {UNLABELLED: self._in_units(Errors(array, shared=False), how)}
        if array.shape[1] == len(array) > 2 and np.allclose(array, array.T, rtol=1e-2, atol=0):
            raise InputError(
                f"{item.label} is a symmetric matrix. Give it as covariance, not {key}."
            )
        names = item.columns if len(set(item.columns)) == array.shape[1] else ()
        names = names or tuple(f"{key} {i + 1}" for i in range(array.shape[1]))
        columns = zip(names, array.T, strict=True)
        return {name: self._in_units(Errors(c, shared=False), how) for name, c in columns}

    def _total(self) -> Errors | None:
        """All the stored errors as one, which uses them up."""
        parts = [e for label, e in self._stored.items() if stored.is_total(label)]
        parts, self._stored = parts[:1] or list(self._stored.values()), {}
        return stored.combined(parts, self._values, self._keys.asymmetric) if parts else None

    def _whole(self) -> dict[str, Source]:
        keys = self._keys
        given = [k for k in ("covariance", "correlation") if getattr(keys, k) is not None]
        given += ["counts"] * (keys.counts or keys.variances is not None)
        if len(given) > 1:
            raise InputError(
                f"Give {given[0]} or {given[1]}, not both. Put further parts in sources."
            )
        if keys.covariance is not None:
            percent = keys.percent and not self._stored and keys.quoted is None
            self._quoted = self._total()
            how = {"relative": keys.relative, "percent": percent}
            sources: dict[str, Source] = {}
            for name, part in self._named(keys.covariance).items():
                sources |= self._source(name, {"covariance": part, **how})
            return sources
        if keys.correlation is not None:
            self._used |= self._stored
            return {TOTAL: self._correlated(self._total(), keys.correlation)}
        return {"stat": self._counts()} if given else {}

    def _named(self, given: Any) -> Mapping[str, Any]:
        """Covariances that add up, by name; those in a list go by their file or item."""
        if isinstance(given, Mapping):
            return given
        each = references(given)
        if each is None or len(each) == 1:
            return {TOTAL: each[0] if each else given}
        names = [name or Path(doc.path).stem for doc, name in map(self._loader.locate, each)]
        unique = len(set(names)) == len(names)
        return dict(zip(names if unique else map(os.fspath, each), each, strict=True))

    def _counts(self) -> Source:
        keys, counts = self._keys, self._loader.rows.values
        total = self._total()
        variances = None
        if keys.variances is not None:
            item = self._loader.item(keys.variances, "variances")
            variances = self._loader.per_value(item, "variances") * keys.scale**2
        elif total is not None:
            variances = stored.absolute(total, self._values).plus ** 2
            # ROOT stores the variances of plain counts, and they come back through a square root.
            variances = (
                None if np.allclose(variances, counts * keys.scale**2, 1e-12, 0) else variances
            )
        if variances is None:
            Measurement.counts(counts)
            return Poisson(abs(keys.scale))
        return Measurement.counts(self._values, variances=variances).uncertainty["stat"]

    def _correlated(self, errors: Errors | None, correlation: Any) -> Source:
        if errors is None:
            raise InputError("A correlation needs errors to go with it. Name them with errors=.")
        sigma = np.abs(stored.symmetrised(errors, self._keys.asymmetric))
        sigma = np.broadcast_to(sigma, self._values.shape)
        matrix = self._correlation(correlation, None, sigma > 0)
        with about(correlation if is_reference(correlation) else "correlation"):
            return Matrix(matrix * np.outer(sigma, sigma), errors.relative)

    def _correlation(self, given: Any, size: int | None, needed: Array | slice) -> Array:
        """Correlations as fractions, whether they were those or percentages."""
        matrix = self._loader.symmetric(given, "correlation", size)
        diagonal = matrix.diagonal()[needed]
        if not diagonal.any() and np.abs(matrix).max() <= 1:
            return matrix + np.eye(len(matrix))
        matrix = matrix / 100 if np.allclose(diagonal, 100, rtol=1e-3) else matrix
        if not np.allclose(matrix.diagonal()[needed], 1, rtol=1e-3):
            label = given if is_reference(given) else "The correlation"
            raise InputError(
                f"{label} has {diagonal[np.abs(diagonal - 1).argmax()]:g} on its diagonal, where "
                "correlations have 1 or 100. If it is a covariance, give it as covariance."
            )
        return matrix

    def _plain(self, label: str, errors: Errors) -> Source:
        rule = self._keys.asymmetric
        shared, assumed = stored.is_shared(label, errors, rule)
        self._used[label] = errors
        self._assumed |= {label: shared} if assumed else {}
        with about(self._loader.rows.label):
            if shared:
                return Shared(stored.shifts(errors, rule), errors.relative)
            return Independent(np.abs(stored.symmetrised(errors, rule)), errors.relative)

    def _keep_the_rest(self) -> None:
        """Of stat and total, the difference is a source, unless the user supplies other errors."""
        total = next(filter(stored.is_total, self._stored), None)
        others = [errors for label, errors in self._stored.items() if label != total]
        given = (self._keys.sources or {}).values()
        if total is None or any(map(_is_unshared, given)):
            return
        rest = stored.rest(self._stored[total], others, self._values, self._keys.asymmetric)
        self._stored |= {} if rest is None else {"rest": rest}

    def _set_totals_aside(self, added: Mapping[str, Source]) -> None:
        """Stored errors that are the sum of the other sources must not count a second time."""
        if len(self._stored) == 1 and not added:
            return
        rule = self._keys.asymmetric
        for label, errors in list(self._stored.items()):
            size = stored.combined([errors], self._values, rule)
            parts = any(not isinstance(source, Shared) for source in added.values())
            named = stored.is_total(label) and (len(self._stored) > 1 or parts)
            if named or (
                label == UNLABELLED and self._keys.errors is None and self._is_sum(size, added)
            ):
                self._quoted = size
                del self._stored[label]

    def _is_sum(self, errors: Errors, sources: Mapping[str, Source]) -> bool:
        if all(isinstance(source, Shared) for source in sources.values()):
            return False
        values = self._values
        parts = (
            s.fitted(values.shape, name).covariance(Prediction(values), values)
            for name, s in sources.items()
        )
        total = np.sqrt(sum(part.diagonal() for part in parts))
        return bool(np.allclose(np.abs(stored.absolute(errors, values).plus), total, 0.05, 0))

    def _as_fractions(self, sources: Mapping[str, Source]) -> dict[str, Source]:
        return {name: proportional(name, source, self._values) for name, source in sources.items()}

    def _sources(self, name: str, given: Any) -> dict[str, Source]:
        """What one entry of `sources` stands for: one source, or one for each named shift."""
        found = self._source(name, given)
        follows = isinstance(given, Mapping) and given.get("proportional")
        return self._as_fractions(found) if follows else found

    def _source(self, name: str, given: Any) -> dict[str, Source]:
        if isinstance(given, Source):
            return {name: given}
        how = SourceKeys.of(given if isinstance(given, Mapping) else {"errors": given})
        kinds = [k for k in ("errors", "covariance", "shifts") if getattr(how, k) is not None]
        kinds += ["poisson"] * how.poisson
        if len(kinds) > 1:
            raise InputError(
                f"Give {kinds[0]} or {kinds[1]}, not both: each is a source of its own."
            )
        if how.correlation is not None and kinds in (["covariance"], ["poisson"]):
            raise InputError(f"A correlation goes with errors or shifts, and not with {kinds[0]}.")
        if how.poisson:
            return {name: Poisson(how.scale or abs(self._keys.scale))}
        if how.covariance is not None:
            return self._covariance(name, how)
        if how.shifts is not None:
            return self._shifts(name, how)
        if how.errors is not None:
            parts = self._errors(how.errors, "errors", how)
            errors = stored.combined(parts.values(), self._values, self._keys.asymmetric)
        elif name in self._stored:
            stored_as = UNLABELLED if name == TOTAL and self._keys.errors is None else name
            own = self._loader.rows.errors.get(name, self._loader.rows.errors.get(stored_as))
            restated = own is not None and (how.relative or how.percent or how.scale is not None)
            errors = self._in_units(own, how) if own and restated else self._stored[name]
        else:
            raise InputError(
                "Give errors, covariance, shifts or poisson. "
                f"{unknown('stored error', name, self._stored)}"
            )
        if how.correlation is not None:
            self._used[name] = errors
            return {name: self._correlated(errors, how.correlation)}
        if how.slopes is not None:
            shift = stored.symmetrised(errors, self._keys.asymmetric)
            return {name: Shared(shift, errors.relative, self._slopes(how))}
        return {
            name: self._plain(
                name, errors if how.shared is None else replace(errors, shared=how.shared)
            )
        }

    def _covariance(self, name: str, how: SourceKeys) -> dict[str, Source]:
        keys = self._keys
        if is_reference(how.covariance):
            parts = self._loader.locate(how.covariance)[0].sources(self._loader.rows)
            if parts is not None:
                self._parts |= parts
                return {
                    k: s for key, part in parts.items() for k, s in self._source(key, part).items()
                }
        relative = how.relative or how.percent
        factor = 1e-4 if how.percent else 1.0
        if how.scale is not None:
            factor *= how.scale
        elif keys.covariance_scale is not None:
            factor *= keys.covariance_scale
        elif not relative:
            factor = keys.scale**2
        matrix = self._loader.symmetric(how.covariance, "covariance")
        with about(how.covariance if is_reference(how.covariance) else "covariance"):
            return {name: Matrix(matrix * factor, relative)}

    def _shifts(self, name: str, how: SourceKeys) -> dict[str, Source]:
        loader = self._loader
        if callable(how.shifts):
            return {name: Shared(how.shifts, how.relative, correlation=how.correlation)}
        if is_reference(how.shifts):
            document, inner = loader.locate(how.shifts)
            if (named := document.shifts(inner, loader.rows)) is not None:
                if how.correlation is not None or how.slopes is not None:
                    raise InputError(
                        "A table of named shifts takes neither correlation nor slopes."
                    )
                labelled = {
                    f"{name}: {label}": self._in_units(e, how) for label, e in named.items()
                }
                return {label: self._plain(label, errors) for label, errors in labelled.items()}
        array, percent = self._columns(how.shifts, "shifts")
        shifts = self._in_units(Errors(array), replace(how, percent=how.percent or percent))
        correlation = None
        if how.correlation is not None:
            count = array.shape[1] if array.ndim == 2 else 1
            correlation = checked_correlation(
                self._correlation(how.correlation, count, slice(None))
            )
        return {name: Shared(shifts.plus, shifts.relative, self._slopes(how), correlation)}

    def _slopes(self, how: SourceKeys) -> Array | None:
        return None if how.slopes is None else self._columns(how.slopes, "slopes")[0]

    def _columns(self, given: Any, key: str) -> tuple[Array, bool]:
        """Shifts or slopes, and whether they are percentages. A list of columns is one for each."""
        loader = self._loader
        items = [loader.item(part, key) for part in references(given) or [given]]
        if len(items) > 1 and sum(len(item.values) for item in items) == self._values.size:
            items = [loader.item(given, key)]
        arrays = [numbers(loader.per_value(item, key), f"the {key}") for item in items]
        array = arrays[0] if len(arrays) == 1 else np.column_stack(arrays)
        return array, all(item.percent for item in items)
