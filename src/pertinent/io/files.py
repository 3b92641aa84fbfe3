"""References such as ``file.csv:column``, and the files that they open."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, unknown
from pertinent.io.disk import PathLike
from pertinent.io.document import Document, Item, Wanted
from pertinent.io.table import Table
from pertinent.io.table_file import ArrayFile, TableFile
from pertinent.io.table_text import Dialect

HEPDATA = (".yaml", ".yml", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".yaml.gz")

_FILE_NAME = re.compile(r"(.*?\.[a-z][a-z0-9]{0,6})(?::(.*))?", re.IGNORECASE | re.DOTALL)


class Files:
    """Opens what references name, each file once, and remembers which files it has read.

    A reference is a path, then perhaps a colon and a name within the file: a column, a key, an
    object or a table. Relative paths are looked for in each of `folders` in turn. `separator`,
    `decimal` and `header` settle what is ambiguous in text tables.
    """

    def __init__(
        self,
        folders: Iterable[PathLike] = (Path(),),
        *,
        separator: str | None = None,
        decimal: str | None = None,
        header: bool | None = None,
    ) -> None:
        self.folders = [f if isinstance(f, Path) else Path(f) for f in folders]
        self._dialect = Dialect(separator, decimal, header)
        self._open: dict[tuple[str, Dialect], Document] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for document in self._open.values():
            document.close()

    def spelled(self, separator: str | None, decimal: str | None, header: bool | None) -> "Files":
        """The same files, with other choices for text tables."""
        if separator is None and decimal is None and header is None:
            return self
        other = Files(self.folders, separator=separator, decimal=decimal, header=header)
        other._open = self._open
        return other

    @property
    def paths(self) -> list[Path]:
        """Every file that has been read, in order."""
        return list(dict.fromkeys(p for document in self._open.values() for p in document.paths))

    def find(
        self, reference: PathLike, folders: Iterable[Path] | None = None
    ) -> tuple[Path, str | None] | None:
        """The file and the name within it, or None if there is no such file."""
        text = os.fspath(reference)
        places = self.folders if folders is None else list(folders)
        for cut in [len(text), *(m.start() for m in re.finditer(":", text))]:
            for folder in places if cut else ():
                path = os.path.join(folder, os.path.expanduser(text[:cut]))  # noqa: PTH111, PTH118
                if os.path.exists(path):  # noqa: PTH110 (it does not raise on overlong names)
                    return Path(path), text[cut + 1 :].strip() or None
        return None

    def split(self, reference: PathLike) -> tuple[Path, str | None]:
        """The file, which must exist, and the name within it."""
        if found := self.find(reference):
            return found
        text = os.fspath(reference)
        match = _FILE_NAME.fullmatch(text)
        path = self.folders[0] / (match[1] if match else text)
        hint = ""
        if os.path.isdir(path.parent):  # noqa: PTH112
            beside = sorted(other.name for other in path.parent.iterdir())
            guess = re.search(r" Did you mean .*?\?", str(unknown("file", path.name, beside)))
            hint = guess[0] if guess else ""
        raise InputError(f"There is no file {path}.{hint or ' Check the name and the folder.'}")

    def glob(self, pattern: PathLike) -> list[Path]:
        """The files that a path with ``*`` stands for, in order; or the one file that it names."""
        for folder in self.folders if "*" in os.fspath(pattern) else ():
            if found := glob.glob(os.fspath(pattern), root_dir=folder):  # noqa: PTH207
                return [folder / name for name in sorted(found)]
        return [self.split(pattern)[0]]

    def locate(
        self, reference: PathLike, home: Document | None = None
    ) -> tuple[Document, str | None]:
        """The open file and the name within it.

        A bare name is an item of `home`, and a relative path may also start from beside `home`.
        """
        if home is not None:
            text = os.fspath(reference)
            if text.startswith(":") or home.has(text):
                return home, text.removeprefix(":")
            here, beside = self.find(text), self.find(text, [home.path.parent])
            if here and beside and not here[0].samefile(beside[0]):
                raise InputError(
                    f"{text!r} may be {here[0].resolve()} or {beside[0].resolve()}. "
                    "Give its full path."
                )
            if found := here or beside:
                return self.open(found[0]), found[1]
            if not _FILE_NAME.fullmatch(text):
                return home, text
        path, name = self.split(reference)
        return self.open(path), name

    def open(self, path: Path) -> Document:
        """The document at `path`. Its ending tells its format; any other is a text table."""
        key = os.path.abspath(path), self._dialect  # noqa: PTH100 (pathlib is slow)
        if key not in self._open:
            self._open[key] = self._document(path)
        return self._open[key]

    def _document(self, path: Path) -> Document:
        name = path.name.lower()
        if path.is_dir() or name.endswith(HEPDATA):
            from pertinent.io.hepdata import Submission

            return Submission(path)
        if name.endswith(".root"):
            from pertinent.io.root import RootFile

            return RootFile(path)
        if name.endswith((".twenty", ".idc")):
            from pertinent.io.sammy import SammyFile

            return SammyFile(path)
        if name.endswith(".json"):
            from pertinent.io.stored_file import StoredFile

            return StoredFile(path)
        if name.endswith((".npz", ".npy")):
            return ArrayFile(path)
        return TableFile(path, self._dialect)

    def item(self, reference: PathLike) -> Item:
        """The array, with the bins and errors that the file keeps for it."""
        document, name = self.locate(reference)
        return document.item(name)

    def array(self, reference: PathLike) -> Array:
        """The numbers: a column, a whole table, or a histogram's contents without flow bins."""
        return self.item(reference).values

    def matrix(
        self, reference: PathLike, size: int | None = None, symmetric: bool = False
    ) -> Array:
        """A matrix, which may be listed one element a line, or if `symmetric` as one triangle."""
        document, name = self.locate(reference)
        return document.matrix(name, Wanted(size, None, symmetric))

    def histogram(self, reference: PathLike) -> Any:
        """A UHI histogram, with its flow bins, if the item is one; otherwise an array."""
        document, name = self.locate(reference)
        if name is None and isinstance(document, TableFile):
            array = document.matrix(name, Wanted())
            return array.ravel() if 1 in array.shape else array
        item = document.item(name)
        return item.values if item.histogram is None else item.histogram

    def labels(self, reference: PathLike) -> list[str]:
        """The text in a column of a table, or in an array of an .npz file."""
        document, name = self.locate(reference)
        if isinstance(document, ArrayFile):
            return [str(text) for text in document.raw(name).astype(str).ravel()]
        table, column = self._table_file(document).locate(name)
        return table.text(column or 1)

    def table(self, reference: PathLike) -> Table:
        """The table in a text file or workbook; ``file:heading`` names one of several."""
        document, name = self.locate(reference)
        return self._table_file(document).locate(name)[0]

    @staticmethod
    def _table_file(document: Document) -> TableFile:
        if not isinstance(document, TableFile):
            raise InputError(f"{document.path} is not a table. Give a text file or a workbook.")
        return document


def read_array(reference: PathLike, **dialect: Any) -> Array:
    """The numbers that ``file`` or ``file:name`` holds."""
    with Files(**dialect) as files:
        return files.array(reference)


def read_table(reference: PathLike, **dialect: Any) -> Table:
    """The table in a text file or workbook, with its header as typed and its columns of text."""
    return Files(**dialect).table(reference)


def read_histogram(reference: PathLike, **dialect: Any) -> Any:
    """A ROOT histogram as a UHI object, with its axes and flow bins; anything else as an array."""
    with Files(**dialect) as files:
        return files.histogram(reference)


def split_reference(reference: PathLike) -> tuple[Path, str | None]:
    """The path and the name within it, whether or not the file exists."""
    text = os.fspath(reference)
    if found := Files().find(text):
        return found
    match = _FILE_NAME.fullmatch(text) or re.fullmatch(r"(.{2,}?)(?::(.*))?", text, re.DOTALL)
    return (Path(match[1]), match[2] or None) if match else (Path(text), None)
