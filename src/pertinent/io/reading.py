"""`read`: a measurement from files of any format, or whatever we stored."""

import os
import re
from collections.abc import Mapping
from typing import Any

from pertinent.core.errors import InputError, listed
from pertinent.core.measurement import Measurement
from pertinent.io.assembly import assemble, extended, finished
from pertinent.io.disk import PathLike
from pertinent.io.files import Files
from pertinent.io.keys import Keys
from pertinent.io.loader import Loader
from pertinent.io.nuisance import read_throws
from pertinent.io.stored_file import StoredFile

_WHOLE = re.compile(r"\.(json|root)(:|$)", re.IGNORECASE)  # formats that may hold other results


def read(path: PathLike | None = None, **keys: Any) -> Any:
    """The measurement in a table, ROOT file, HEPData submission, .npz or SAMMY file.

    `path` may end in ``:name`` to choose a column, object or table. A JSON file of ours gives back
    what was written, and NUISANCE throws give `Universes`.

    The keys name the parts that the file does not settle. Each takes numbers, a name within `path`,
    or another ``file:name``:

    - `values`; a list of them is put end to end.
    - `errors`, `covariance`, `correlation` (with the errors), or ``counts=True`` (with `variances`)
      give the whole uncertainty; `relative`, `percent` and `proportional` describe them.
    - `quoted` are total errors, which are only checked.
    - `sources` adds or changes named parts: ``{"norm": {"shifts": 0.05, "relative": True}}``.
    - `x`, `bins`, `density`, `smearing`, `name` and `unit`, as for `Measurement`.
    - `scale` multiplies values and errors; `covariance_scale` is its square unless given.
    - `select` keeps some bins: ``"0:21"``, a list, or ``{"x": [low, high]}``; `rebin` merges.
    - `flow`, `fastest`, `asymmetric`, `separator`, `decimal` and `header` settle ambiguities.
    """
    with Files() as files:
        return read_from(files, path, keys)


def read_from(files: Files, path: PathLike | None, keys: Mapping[str, Any]) -> Any:
    """As `read`, through `files`."""
    if path is not None and _WHOLE.search(os.fspath(path)):
        document, name = files.locate(path)
        if isinstance(document, StoredFile):
            return _amended(files, document, document.thing(name), keys)
        if name is None and "values" not in keys and document.has("throw_1"):
            return read_throws(path, files=files, **keys)
    return assemble(files, path, keys)


def _amended(files: Files, home: StoredFile, thing: Any, given: Mapping[str, Any]) -> Any:
    """A stored measurement is whole, so it can only be added to, cut down or renamed."""
    if not given:
        return thing
    keys = Keys.of(given)
    thing = thing if keys.values is None else home.thing(keys.values)
    if not isinstance(thing, Measurement):
        raise InputError(
            f"Keys apply to a measurement. Name the one in {home.path}, which holds "
            f"{listed(map(repr, home.contents()))}, as in '{home.path.name}:name'."
        )
    if extra := set(given) - {"values", "sources", "select", "rebin", "name", "unit"}:
        raise InputError(
            f"A stored measurement is whole, and takes no {listed(sorted(extra))}. It takes "
            "sources, select, rebin, name and unit."
        )
    loader = Loader(files, home)
    return finished(loader, extended(loader, thing, keys), keys)
