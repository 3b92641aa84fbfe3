"""What a running step can ask for: files, the results of other steps, a seed, progress."""

import hashlib
import traceback
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pertinent.analysis import keywords
from pertinent.analysis.document import Document
from pertinent.analysis.edges import Even, bins_from, is_even
from pertinent.analysis.frame import ModelSpec, Spec, keys, kinds, located, spec_class, validated
from pertinent.core.arrays import Array, numbers
from pertinent.core.binning import Bins
from pertinent.core.errors import FitError, InputError, listed, unknown
from pertinent.core.measurement import Measurement
from pertinent.io.files import Files

CHECKPOINTS = ".checkpoints"  # in the output folder, until a run has finished

_Result = TypeVar("_Result")
_MEASUREMENTS = ("unfold", "data")


@dataclass(frozen=True)
class Settings:
    """What the command line adds to an analysis. `folder` is where its file lies.

    `progress` is called with a step's name, how much of it is done, and the total if known.
    """

    folder: Path = field(default_factory=Path)
    out: Path | None = None
    data: Path | None = None
    seed: int | None = None
    jobs: int = 1
    scheduler: str | None = None
    progress: Callable[[str, int, int | None], None] | None = None


class Context:
    """One run of an analysis. A step runs when its result is first asked for."""

    def __init__(self, document: Document, settings: Settings) -> None:
        self.document, self.settings = document, settings
        self.results: dict[str, Any] = {}
        self.inputs: dict[str, str] = {}
        self.written: list[Path] = []
        self.scripts: set[str] = set()
        self.master_seed = document.heading.seed if settings.seed is None else settings.seed
        self._running: list[str] = []
        self._read: set[Path] = set()

    @property
    def name(self) -> str:
        """The name of the running step."""
        return self._running[-1]

    @property
    def seed(self) -> int:
        """A seed for the running step, which no other step of the file changes."""
        stream = np.random.SeedSequence([self.master_seed, zlib.crc32(self.name.encode())])
        return int(stream.generate_state(1)[0])

    def progress(self, done: int, total: int | None) -> None:
        """Tell the user how far the running step has come."""
        if self.settings.progress is not None:
            self.settings.progress(self.name, done, total)

    def result(self, name: str | None, *wanted: str, key: str = "of") -> Any:
        """The result of the step `name`, which is of one of the `wanted` kinds if any are given.

        Without a name, it is the only step of the first of those kinds that the file has. `key`
        is the key by which the user can name it.
        """
        entries = self.document.entries
        if name is None:
            name = self._only(wanted, key)
        elif name not in entries and (step := name.rpartition(".")[0]) in entries and not wanted:
            self.result(step)
            if name not in self.results:
                raise InputError(f"{key}: {unknown('result', name, self.results)}")
        elif name not in entries:
            fitting = [n for n, entry in entries.items() if not wanted or entry.kind in wanted]
            raise InputError(f"{key}: {unknown('step', name, fitting)}")
        elif wanted and entries[name].kind not in wanted:
            raise InputError(
                f"{key}: {name!r} is a [{entries[name].kind}] step, not {_tables(wanted)}."
            )
        if name not in self.results:
            self._run(name)
        return self.results[name]

    def measurement(self, name: str | None, key: str = "data") -> Measurement:
        """The measurement made by the step `name`; by default the unfolded data, or the data."""
        found = self.result(name or self._only(_MEASUREMENTS, key), key=key)
        if not isinstance(found, Measurement):
            raise InputError(f"{key}: {name!r} is no measurement. Name {_tables(_MEASUREMENTS)}.")
        return found

    def _only(self, wanted: tuple[str, ...], key: str) -> str:
        others = {n: e for n, e in self.document.entries.items() if [n] != self._running[-1:]}
        for kind in wanted:
            names = [name for name, entry in others.items() if entry.kind == kind]
            if len(names) == 1:
                return names[0]
            if names:
                raise InputError(
                    f"There are several [[{kind}]] steps, {listed(map(repr, names))}. "
                    f'Choose one with {key} = "{names[0]}".'
                )
        raise InputError(f"It needs {_tables(wanted)} table, and the file has none.")

    def _run(self, name: str) -> None:
        if name in self._running:
            circle = " → ".join([*self._running[self._running.index(name) :], name])
            raise InputError(f"The steps need each other's results: {circle}.")
        entry = self.document.entries[name]
        self._running.append(name)
        self.progress(0, None)
        try:
            with located(entry.label), self._blaming_scripts():
                self.results[name] = entry.step.run(self)
        except (InputError, FitError) as error:
            vars(error)["in_step"] = True  # the steps that wait for this one are not to blame
            raise
        finally:
            self._running.pop()

    @contextmanager
    def _blaming_scripts(self) -> Iterator[None]:
        """An exception in the user's own Python is bad input, not a fault of ours."""
        try:
            yield
        except (InputError, FitError):
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename in self.scripts]
            if not own:
                raise
            place = f"{own[-1].filename}, line {own[-1].lineno}"
            raise InputError(f"{place}: {type(error).__name__}: {error}") from error

    def keep(self, suffix: str, record: Any) -> None:
        """Store and report a further result of the running step, as ``"name.suffix"``."""
        name = f"{self.name}.{suffix}"
        if name in self.document.entries:
            raise InputError(f"It makes a result named {name!r}. Give that step another name.")
        self.results[name] = record

    @contextmanager
    def files(self) -> Iterator[Files]:
        """The input files, in the data folder or else beside the analysis, with checksums kept."""
        with Files(self._folders) as files:
            try:
                yield files
            except InputError as error:
                if str(error).endswith("the name and the folder.") and len(self._folders) == 1:
                    error.args = (f"{error} If the data lie elsewhere, give --data DIR.",)
                raise
            for path in files.paths:
                self._note(path)

    @property
    def _folders(self) -> list[Path]:
        base, named = self.settings.folder, self.document.heading.data_folder
        data = self.settings.data or (None if named is None else base / Path(named).expanduser())
        if data is not None and not data.is_dir():
            raise InputError(f"The data folder {data} does not exist. Correct data_folder.")
        return [base] if data is None else [data, base]

    def _note(self, path: Path) -> None:
        inside = [path.relative_to(f) for f in self._folders if path.is_relative_to(f)]
        name = (inside[0] if inside else path).as_posix()
        if path.resolve() not in self._read and path.is_file():
            self._read.add(path.resolve())
            with path.open("rb") as file:
                self.inputs[name] = hashlib.file_digest(file, "sha256").hexdigest()

    def path(self, name: str) -> Path:
        """The input file or folder `name`, or that of a reference ``"file:item"``."""
        with self.files() as files:
            path = files.split(name)[0]
        # Only a folder's top level: a release is flat, and a wrong folder may be a whole disk.
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            self._note(file)
        return path

    def reference(self, text: str) -> str:
        """``"file"`` or ``"file:item"``, with the file found as by `path`."""
        path, item = self.path(text), Files(self._folders).split(text)[1]
        return f"{path}:{item}" if item else str(path)

    def array(self, given: Any, *, finite: bool = True) -> Array:
        """Numbers that stand in the analysis file, or that ``"file:item"`` refers to.

        A list of references gives one column for each, and ``{low, high, count}`` even points.
        """
        if is_even(given):
            return validated(Even, given).spaced()
        with self.files() as files:
            if isinstance(given, str):
                return numbers(files.array(given), repr(given), finite=finite)
            if isinstance(given, list) and given and all(isinstance(item, str) for item in given):
                return numbers(list(map(files.array, given)), listed(given), finite=finite).T
        return numbers(given, "the list", finite=finite)

    def bins(self, given: Any) -> Bins:
        """Bins from edges, ``"file:item"`` or ``{low, high, count}``, or one such for each axis."""
        return bins_from(given, lambda each: self.array(each, finite=False))

    def output(self, name: str) -> Path:
        """Where to write the file `name`."""
        if self.settings.out is None:
            raise InputError(f"Give an output folder, with -o, in which to write {name!r}.")
        path = self.settings.out / name
        if any(file.is_relative_to(path.resolve()) for file in self._read):
            raise InputError(f"{path} is an input of this analysis. Choose another output folder.")
        if path in self.written:
            raise InputError(f"Two steps would write {path}. Give one of them another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.written.append(path)
        return path

    def call(
        self,
        function: Callable[..., _Result],
        table: Spec | Mapping[str, Any],
        /,
        *arguments: Any,
        **fixed: Any,
    ) -> _Result:
        """``function(*arguments, **fixed, **table.options)``, with each option checked.

        Where the function takes an array, the option may be ``"file:item"``.
        """
        options = keywords.checked(
            function,
            table.options if isinstance(table, Spec) else table,
            positional=len(arguments),
            fixed=fixed,
            declared=keys(type(table)) if isinstance(table, Spec) else (),
            array=self.array,
        )
        return function(*arguments, **fixed, **options)

    def model(self, given: Any, data: Measurement) -> Any:
        """The model of `data` that a formula, or a table with a `kind`, stands for."""
        if isinstance(given, str):
            # As a formula, such a name would be fitted as one constant.
            entry = self.document.entries.get(given)
            if entry is not None and entry.kind == "universes":
                return self.result(given)
            if given.strip().lower() not in kinds("models"):
                return given
            given = {"kind": given.strip()}
        with located("model"):
            if not isinstance(given, Mapping) or not isinstance(given.get("kind"), str):
                raise InputError(
                    "Give a formula in quotes, or a table whose `kind` is one of "
                    f"{listed(map(repr, kinds('models')))}."
                )
            spec = spec_class("models", given["kind"].lower(), ModelSpec)
            return validated(spec, given).build(self, data)


def _tables(wanted: tuple[str, ...]) -> str:
    return "a " + " or ".join(f"[{kind}]" for kind in wanted)
