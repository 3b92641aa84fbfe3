"""The throws that NUISANCE writes, as `Universes`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed, unknown
from pertinent.io.disk import PathLike, reading
from pertinent.io.files import Files

if TYPE_CHECKING:
    from pertinent.models.universes import Universes

_KEYS = ("names", "nominal", "centre", "sigma", "correlation", "method")


def read_throws(
    paths: PathLike | Iterable[PathLike],
    *,
    sample: str | Iterable[str] | None = None,
    scale: float = 1.0,
    files: Files | None = None,
    **keys: Any,
) -> "Universes":
    """The folders ``throw_N`` of one or more files; a path may hold a ``*``.

    `sample` names the prediction (``<sample>_MC``) where there are several, and a list of them is
    put end to end. `scale` multiplies the predictions. The prior is the one that the throws were
    drawn from, and `names` keeps only some parameters. Other keywords go to `Universes`.
    """
    from pertinent.models.universes import Universes

    if files is None:
        with Files() as own:
            return read_throws(paths, sample=sample, scale=scale, files=own, **keys)
    for key in keys.keys() - _KEYS:
        raise unknown("key for NUISANCE throws", key, ("sample", "scale", *_KEYS))
    folders = list(_folders(files, paths))
    where, first = folders[0]
    with reading(where, "NUISANCE output"):
        samples, dials = _inventory(first, where, sample)
    for name in keys.get("names") or ():
        if name not in dials:
            raise unknown("parameter", name, dials)
    dials = {name: dials[name] for name in keys.pop("names", None) or dials}
    parameters, predictions = [], []
    for where, folder in folders:
        with reading(where, "like the other throws"):
            parameters.append([folder[f"{stem}_MC"].values()[0] for stem in dials.values()])
            predictions.append(_prediction(folder, samples))
    if len({len(row) for row in predictions}) > 1:
        raise InputError("The throws have different numbers of bins. Give files of one sample.")
    with reading(folders[0][0], "NUISANCE output"):
        own_keys = _prior(first, dials)
        top = first.file.root_directory
        if "nominal" in top:
            own_keys["nominal"] = _prediction(top["nominal"], samples) * scale
    for key in ("centre", "sigma"):
        if isinstance(keys.get(key), Mapping):
            keys[key] = {**own_keys.get(key, {}), **keys[key]}
    given = {key: value for key, value in keys.items() if value is not None}
    return Universes(
        parameters, np.array(predictions) * scale, names=list(dials), **own_keys | given
    )


def _folders(files: Files, paths: PathLike | Iterable[PathLike]) -> Iterator[tuple[str, Any]]:
    from pertinent.io.root import RootFile

    each = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    found = dict.fromkeys(path.resolve() for pattern in each for path in files.glob(pattern))
    if not found:
        raise InputError("Give at least one file of throws.")
    for path in found:
        document = files.open(path)
        if not isinstance(document, RootFile):
            raise InputError(f"{path} is not a ROOT file. Give the output of nuissyst.")
        names = document.top.keys(recursive=False, cycle=False)
        throws = {int(name[6:]) for name in names if re.fullmatch(r"throw_\d+", name)}
        if not throws:
            raise InputError(
                f"{path} has no folders throw_N; the job that wrote it may not have finished. "
                "Leave it out."
            )
        for number in sorted(throws):
            yield f"{path}:throw_{number}", document.object(f"throw_{number}")


def _inventory(
    folder: Any, where: str, chosen: str | Iterable[str] | None
) -> tuple[list[str], dict[str, str]]:
    """The samples to use, and for each parameter the stem of its histograms."""
    names = set(folder.keys(recursive=False, cycle=False))
    ordered = dict.fromkeys(folder.keys(recursive=False, cycle=False))
    stems = [name[:-3] for name in ordered if name.endswith("_MC") and f"{name[:-3]}_data" in names]
    dials = {s.removesuffix("_t"): s for s in stems if s.endswith("_t") or f"{s}_limits" in names}
    samples = [stem for stem in stems if stem not in dials.values()]
    if not dials or not samples:
        raise InputError(f"{where} lacks the histograms <parameter>_t_MC or <sample>_MC.")
    if chosen is None and len(samples) > 1:
        raise InputError(
            f"{where} has the samples {listed(map(repr, samples))}. Choose with sample=."
        )
    wanted = samples if chosen is None else [chosen] if isinstance(chosen, str) else list(chosen)
    for name in wanted:
        if name not in samples:
            raise unknown("sample", name, samples)
    return wanted, dials


def _prediction(folder: Any, samples: list[str]) -> Array:
    return np.concatenate([folder[f"{sample}_MC"].values().ravel() for sample in samples])


def _prior(folder: Any, dials: Mapping[str, str]) -> dict[str, Any]:
    """The pulls' centres and widths. The folder ``nominal`` does not record where throws centre."""
    pulls = {name: folder[f"{stem}_data"] for name, stem in dials.items()}
    if any(len(pull.values()) != 1 for pull in pulls.values()):
        raise InputError(
            "Some parameters were thrown together, from a covariance. Keep the others with names=, "
            "or give Universes the arrays."
        )
    return {
        "centre": {name: float(pull.values()[0]) for name, pull in pulls.items()},
        "sigma": {name: float(pull.errors()[0]) for name, pull in pulls.items()},
    }
