"""``[universes]``: a generator's throws, from arrays or from NUISANCE files."""

from typing import Any, Literal

from pydantic import FiniteFloat

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Spec, Step, located
from pertinent.core.arrays import numbers
from pertinent.core.errors import InputError, listed
from pertinent.io import Files, read_throws
from pertinent.io.keys import indices
from pertinent.models.universes import Universes

_Numbers = str | list[Any]
_ByName = FiniteFloat | _Numbers | dict[str, FiniteFloat]


class UniverseKeys(Spec):
    """The arguments of `pertinent.Universes`. A bare name is an item of `file`."""

    file: str | list[str] | None = None
    parameters: _Numbers | None = None
    predictions: _Numbers | None = None
    names: str | list[str] | None = None
    nominal: _Numbers | None = None
    centre: _ByName | None = None
    sigma: _ByName | None = None
    correlation: _Numbers | None = None
    method: Literal["regression", "sample"] = "regression"
    sample: str | list[str] | None = None
    scale: FiniteFloat = 1.0
    only: list[str] | None = None
    select: str | list[int] | None = None

    def universes(self, context: Context) -> Universes:
        """The throws that the keys name."""
        with context.files() as files:
            thrown = self.parameters is None and self.predictions is None
            found = self._from_throws(files) if thrown else self._from_arrays(files)
        if self.select is not None:
            found = found.select(indices(self.select, found.predictions.shape[1], "select"))
        return found if self.only is None or thrown else found.only(self.only)

    def _prior(self, files: Files) -> dict[str, Any]:
        keys = ("centre", "sigma", "correlation")
        return {"method": self.method} | {key: self._array(files, key) for key in keys}

    def _from_throws(self, files: Files) -> Universes:
        paths = [self.file] if isinstance(self.file, str) else self.file or []
        if not paths or not all(path.lower().endswith((".root", "*")) for path in paths):
            raise InputError("Give parameters and predictions, or NUISANCE's .root files as file.")
        if extra := {"names", "nominal"} & self.model_fields_set:
            raise InputError(f"NUISANCE's files hold their own {listed(sorted(extra))}. Remove it.")
        prior = self._prior(files) | {"names": self.only}
        return read_throws(paths, sample=self.sample, scale=self.scale, files=files, **prior)

    def _from_arrays(self, files: Files) -> Universes:
        if self.parameters is None or self.predictions is None:
            raise InputError("Give both parameters and predictions.")
        if isinstance(self.file, list) or self.sample is not None:
            raise InputError("A sample, or a list of files, is for NUISANCE's throws alone.")
        names: Any = self.names
        if isinstance(names, str):
            with located("names"):
                names = files.labels(self._reference(files, names))
        elif names is None and isinstance(self.parameters, str):
            with located("parameters"):
                header = files.item(self._reference(files, self.parameters)).columns
            names = header if header and all(header) else None
        nominal = self._array(files, "nominal")
        return Universes(
            self._array(files, "parameters"),
            self.scale * self._array(files, "predictions"),
            names=names,
            nominal=None if nominal is None else self.scale * nominal,
            **self._prior(files),
        )

    def _reference(self, files: Files, text: str) -> str:
        bare = isinstance(self.file, str) and ":" not in text and files.find(text) is None
        return f"{self.file}:{text}" if bare else text

    def _array(self, files: Files, key: str) -> Any:
        given = getattr(self, key)
        with located(key):
            if isinstance(given, str):
                return files.array(self._reference(files, given))
            return numbers(given, "the list") if isinstance(given, list) else given


class UniversesTable(Step, UniverseKeys):
    """Throws that fits name with ``model = { kind = "universes" }``."""

    stage = 15

    def run(self, context: Context) -> Universes:
        return self.universes(context)
