"""Finished chunks on disk, from which an interrupted run goes on."""

import dataclasses
import hashlib
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from pertinent import __version__
from pertinent.core.errors import InputError
from pertinent.toys.experiment import Experiment
from pertinent.toys.runner import Plan
from pertinent.toys.tally import Tally


class Checkpoints:
    """The chunks of one run, as plain arrays in a folder that is named after that run.

    The name is a digest of the `analysis`, the plan with its seed, and the versions. It also takes
    in a trial of the experiment, which notices what a Python function reads from elsewhere.
    """

    def __init__(self, root: Path, experiment: Experiment, plan: Plan, analysis: Any) -> None:
        trial = experiment.run(2, np.random.default_rng(0))
        # Six digits, so that another processor's rounding does not make it another analysis.
        numbers = [f"{x:.5e}" for part in (trial.estimates, trial.errors) for x in np.ravel(part)]
        self.identity = digest(
            (__version__, np.__version__, plan, analysis, tuple(experiment.names), numbers)
        )
        self.folder = root / self.identity[:20]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Checkpoints cannot be kept in {root} ({error.strerror}). Give another folder."
            ) from None

    def _path(self, chunk: int) -> Path:
        return self.folder / f"{chunk:06d}.npz"

    def load(self, chunk: int) -> Tally | None:
        """A finished chunk; None if it is absent, damaged or another run's, and must be run."""
        damage = (FileNotFoundError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile)
        with (
            suppress(*damage),
            self._path(chunk).open("rb") as file,
            np.load(file, allow_pickle=False) as stored,
        ):
            if stored["identity"] == f"{self.identity} {chunk}":
                return Tally(*(stored[field] for field in Tally._fields))
        return None

    def save(self, chunk: int, tally: Tally) -> None:
        """Keep a chunk. Its file appears whole, or not at all."""
        draft = self.folder / f"{chunk:06d}.{os.getpid()}.part"
        with draft.open("wb") as file:
            np.savez(file, identity=f"{self.identity} {chunk}", **tally._asdict())
        draft.replace(self._path(chunk))


def digest(thing: Any) -> str:
    """A checksum of the content of records, containers, arrays and functions."""
    checksum = hashlib.sha256()
    for piece in _pieces(thing, {}):
        checksum.update(len(piece).to_bytes(8) + piece)
    return checksum.hexdigest()


def _pieces(thing: Any, seen: dict[int, Any]) -> Iterator[bytes]:
    yield type(thing).__name__.encode()
    if isinstance(thing, np.ndarray | np.generic) and thing.dtype != object:
        yield from (f"{thing.dtype}{thing.shape}".encode(), thing.tobytes())
    elif thing is None or isinstance(thing, str | bytes | int | float):
        yield repr(thing).encode()
    elif id(thing) not in seen:  # a closure may refer to itself
        seen[id(thing)] = thing
        for part in _parts(thing):
            yield from _pieces(part, seen)
        del seen[id(thing)]


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, Mapping):
        return list(thing.items())
    if isinstance(thing, list | tuple | np.ndarray):
        return [len(thing), *thing]
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        return [getattr(thing, field.name) for field in dataclasses.fields(thing)]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if hasattr(thing, "__code__"):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, cells]
    return []
