"""The files of a submission, in a folder or in an archive, which is never unpacked to disk."""

import gzip
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

from pertinent.core.errors import InputError
from pertinent.io.disk import (
    MOST_ARCHIVE_MEMBERS,
    MOST_BYTES,
    checked,
    reading,
    within,
    within_archive,
)
from pertinent.io.stored import SUFFIX
from pertinent.io.yaml_text import MOST_BYTES as MOST_YAML

INDEX = "submission.yaml"


class Store:
    """Members by their bare names. `paths` are the files on disk that have been read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.paths: list[Path] = []
        self.is_archive = path.is_file() and not path.name.lower().endswith(
            (".yaml", ".yml", ".yaml.gz")
        )
        self._folder = path if path.is_dir() else path.parent
        self._packed: dict[str, bytes] = {}
        if self.is_archive:
            self.paths.append(checked(path))
            with reading(path, "an archive"):
                self._packed = _by_name(
                    _zipped(path) if path.suffix.lower() == ".zip" else _tarred(path), path
                )

    @property
    def names(self) -> list[str]:
        """The YAML files."""
        every = self._packed if self.is_archive else sorted(p.name for p in self._folder.iterdir())
        return [name for name in every if name.lower().endswith((".yaml", ".yml"))]

    def has(self, name: str) -> bool:
        """Whether there is a member called `name`. One that points elsewhere is none."""
        if self.is_archive:
            return name in self._packed
        return (
            PurePosixPath(name).name == name
            and "\\" not in name
            and (self._folder / name).is_file()
        )

    def read(self, name: str) -> bytes:
        """The bytes of a member."""
        if not self.has(name):
            raise InputError(
                f"{self.path} lacks {name!r}, which its {INDEX} names. Download it again."
            )
        if self.is_archive:
            return self._packed[name]
        path = checked(self._folder / name, MOST_BYTES if name.endswith(".json") else MOST_YAML)
        self.paths.append(path)
        with reading(path, "YAML"):
            if not name.lower().endswith(".gz"):
                return path.read_bytes()
            with gzip.open(path) as file:
                return file.read(MOST_YAML + 1)


def _is_wanted(name: str) -> bool:
    hidden = PurePosixPath(name).name.startswith(".")
    return name.lower().endswith((".yaml", ".yml", SUFFIX)) and not hidden


def _zipped(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        within_archive([member.file_size for member in members], path)
        for member in members:
            if member.filename.lower().endswith((".yaml", ".yml")):
                within(member.file_size, MOST_YAML, f"{member.filename} in {path}")
        return {m.filename: archive.read(m) for m in members if _is_wanted(m.filename)}


def _tarred(path: Path) -> dict[str, bytes]:
    found, total = {}, 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            total += member.size
            within_archive([total] if count <= MOST_ARCHIVE_MEMBERS else [0] * count, path)
            if member.isfile() and _is_wanted(member.name):
                if not member.name.endswith(".json"):
                    within(member.size, MOST_YAML, f"{member.name} in {path}")
                found[member.name] = archive.extractfile(member).read()  # type: ignore[union-attr]
    return found


def _by_name(members: dict[str, bytes], path: Path) -> dict[str, bytes]:
    """Archives often wrap the submission in a folder."""
    paths = {name: PurePosixPath(name.replace("\\", "/")) for name in members}
    homes = {p.parent for p in paths.values() if p.name == INDEX} or {
        p.parent for p in paths.values()
    }
    if len(homes) > 1:
        raise InputError(f"{path} holds {len(homes)} submissions. Unpack it, and name one folder.")
    return {p.name: members[name] for name, p in paths.items() if p.parent in homes}
