"""ROOT files. A name leads through folders, lists and trees: ``folder/list/histogram``."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import uproot

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError
from pertinent.core.lazy import lazy
from pertinent.io import root_objects
from pertinent.io.disk import checked, reading
from pertinent.io.document import Document, Item, Unsettled, Wanted, shape_in_words
from pertinent.io.table import matching
from pertinent.io.table_roles import boxes

MOST_DEPTH = 50
# What we write beside a measurement called NAME.
RECORD, SOURCES, BINS, POINTS = "_pertinent", "_sources", "_bins", "_x"
SMEARING, OFFSET = "_smearing", "_smearing_offset"

_LISTS = ("TList", "TObjArray", "THashList")
_HOLDERS = {"THStack": "fHists", "TMultiGraph": "fGraphs", "TFolder": "fFolders"}
_TREES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


class RootFile(Document):
    """A ROOT file, of which only what is asked for is read."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with reading(path, "a ROOT file"):
            with checked(path, most=None).open("rb") as file:
                if file.read(4) != b"root":
                    raise InputError(
                        f"{path} is not a ROOT file. Give it the ending of its format."
                    )
            self.top = uproot.open(path, handler=uproot.MemmapSource, array_cache=None)
        if (missing := self.top.file.fEND - path.stat().st_size) > 0:
            self.close()
            raise InputError(f"{path} is cut short by {missing:,} bytes. Copy it again.")

    def close(self) -> None:
        self.top.close()

    def object(self, name: str | None) -> Any:
        """The object that `name` leads to; with no name, the only one that could be data."""
        with reading(self.path, "a ROOT file"):
            if name is None:
                name = self._only()
            steps = [step for step in name.split("/") if step]
            found = self.top
            while steps:
                if is_tree(found):
                    return found[self._find("/".join(steps), found.keys(), "branch")]
                step = steps.pop(0)
                if _is_folder(found):
                    known = step if step in found else self._find(step, _keys(found), "object")
                    found = found[known]
                else:
                    members = _members(found)
                    found = members[self._find(step, members, "object")]
            return found

    def _only(self) -> str:
        kinds = self.top.classnames(recursive=False, cycle=False)
        ours = [name.removesuffix(RECORD) for name in kinds if name.endswith(RECORD)]
        lines = [name for name, kind in kinds.items() if kind.startswith(("TH1", "TGraph"))]
        return self._find(None, ours or (lines if len(lines) == 1 else kinds), "objects")

    def has(self, name: str) -> bool:
        with reading(self.path, "a ROOT file"):
            return bool(matching(name.lstrip("/").split("/")[0].split(";")[0], self._top_keys))

    @lazy
    def _top_keys(self) -> list[str]:
        return _keys(self.top)

    def contents(self) -> dict[str, str]:
        if not self._top_keys:
            self._find(None, (), "objects")
        with reading(self.path, "a ROOT file"):
            return dict(self._listing(self.top, "", 0))

    def folder(self, name: str) -> dict[str, str] | None:
        thing = self.object(name)
        with reading(self.path, "a ROOT file"):
            if _is_folder(thing) or _members(thing):
                return dict(self._listing(thing, f"{name.rstrip('/')}/", 0))
        return None

    def _listing(self, folder: Any, prefix: str, depth: int) -> Iterator[tuple[str, str]]:
        if depth > MOST_DEPTH:
            raise InputError(f"{self.path} nests folders more than {MOST_DEPTH} deep.")
        is_folder = _is_folder(folder)
        members = {} if is_folder else _members(folder)
        kinds = (
            folder.classnames(recursive=False, cycle=False)
            if is_folder
            else {n: m.classname for n, m in members.items()}
        )
        for name, kind in kinds.items():
            path = prefix + name
            if not kind.startswith(
                (
                    "TH",
                    "TProfile",
                    "TMatrixT",
                    "TVectorT",
                    "TGraph",
                    "TDirectory",
                    *_LISTS,
                    *_HOLDERS,
                    *_TREES,
                )
            ):
                yield path, kind
                continue
            thing = folder[name] if is_folder else members[name]
            if _is_folder(thing) and len(_keys(thing)) > 100:
                yield f"{path}/", f"folder of {len(_keys(thing))} objects"
            elif _is_folder(thing) or kind in (*_LISTS, *_HOLDERS):
                yield from self._listing(thing, f"{path}/", depth + 1)
            elif is_tree(thing) and len(thing.keys()) > 40:
                yield (
                    f"{path}/",
                    f"tree of {len(thing.keys())} branches, {thing.num_entries:,} entries",
                )
            elif is_tree(thing):
                for branch in thing.keys():  # noqa: SIM118 (a tree iterates over branch objects)
                    yield f"{path}/{branch}", f"branch, {thing.num_entries:,} entries"
            else:
                yield path, _described(thing)

    def item(self, name: str | None, flow: str | None = "drop") -> Item:
        thing, label = self.object(name), f"{self.title}:{name or self._only()}"
        with reading(label, "readable by uproot"):
            if _is_folder(thing) or is_tree(thing) or _members(thing):
                inside = (
                    thing.keys() if _is_folder(thing) or is_tree(thing) else list(_members(thing))
                )
                first = f", as in '{name}/{inside[0].split(';')[0]}'" if inside else ""
                raise Unsettled(f"{label} holds other objects. Name one of them{first}.")
            if hasattr(thing, "array"):
                return Item(label, branch_values(thing, label))
            return root_objects.convert(thing, label, flow)

    def matrix(self, name: str | None, wanted: Wanted) -> Array:
        """A TH2 has its rows along x. Its flow bins count only if the values have kept theirs."""
        matrix = self.item(name).values
        bins = None if wanted.rows is None else wanted.rows.bins
        if bins is not None and len(matrix) + 2 == wanted.size and np.isinf(bins.low[0]).all():
            return self.item(name, "keep").values
        return matrix

    def measured(self, name: str | None, keys: Mapping[str, Any], taken: Collection[str]) -> Item:
        if keys.get("flow") == "add" and {"covariance", "correlation"} & set(keys):
            raise InputError('flow = "add" would not match the matrix. Use "keep", and then rebin.')
        with reading(self.path, "a ROOT file"):
            name = name or self._only()
            item = self.item(name, keys.get("flow"))
            return self._ours(name, item) if f"{name}{RECORD}" in self.top else item

    def _ours(self, name: str, item: Item) -> Item:
        """The parts that we wrote beside the histogram."""
        here = f"{self.path.resolve()}:{name}"
        sources = {}
        for part in _keys(self.top[name + SOURCES]):
            *relative, kind, label = part.split("_", 1 + part.startswith("relative_"))
            sources[label] = {kind: f"{here}{SOURCES}/{part}", "relative": bool(relative)}
        keys: dict[str, Any] = {
            "sources": sources,
            "fastest": "z",
            "density": item.keys.get("density"),
        }
        if name + SMEARING in self.top:
            offset = here + OFFSET if name + OFFSET in self.top else None
            keys["smearing"] = {"matrix": here + SMEARING, "offset": offset}
        if name + BINS in self.top:
            corners = self.item(name + BINS)
            axes = corners.histogram.member("fTitle").split(", ")
            keys["bins"] = boxes(corners.values[:, 0::2], corners.values[:, 1::2], axes)
        if name + POINTS in self.top:
            keys["x"] = {axis: f"{here}{POINTS}/{axis}" for axis in _keys(self.top[name + POINTS])}
        bins = (
            None if "x" in keys and item.histogram.axis(0).member("fTitle") == "bin" else item.bins
        )
        return replace(item, errors={}, bins=bins, keys=keys, record=str(self.top[name + RECORD]))

    def matrices(self, name: str | None, size: int) -> dict[str, str]:
        prefix = name.rpartition("/")[0] if name else ""
        with reading(self.path, "a ROOT file"):
            folder = self.object(prefix) if prefix else self.top
            kinds = folder.classnames(recursive=False, cycle=False) if _is_folder(folder) else {}
            named = [
                f"{prefix}/{key}".lstrip("/")
                for key, kind in kinds.items()
                if re.match(r"TH2[DF]|TMatrixT", kind)
            ]
            return {k: k for k in named[:50] if 0 <= len(self.item(k).values) - size <= 2}


def is_tree(thing: Any) -> bool:
    """Whether this is a TTree or an RNTuple."""
    return getattr(thing, "classname", None) in _TREES


def branch_values(
    branch: Any, label: str, start: int | None = None, stop: int | None = None
) -> Array:
    """One number an entry, or a fixed row of them."""
    values = branch.array(library="np", entry_start=start, entry_stop=stop)
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
        raise InputError(f"{label} does not hold one number an entry. Give a flat branch.")
    return np.asarray(values, dtype=float)


def _is_folder(thing: Any) -> bool:
    return isinstance(thing, uproot.ReadOnlyDirectory)


def _keys(folder: Any) -> list[str]:
    return list(dict.fromkeys(folder.keys(recursive=False, cycle=False)))


def _members(thing: Any) -> dict[str, Any]:
    """What a list holds, by name; by position from 0 if it has no name of its own."""
    kind = getattr(thing, "classname", None)
    if kind in _HOLDERS:
        return _members(thing.member(_HOLDERS[kind]))
    members: dict[str, Any] = {}
    for position, member in enumerate(thing if kind in _LISTS else ()):
        if hasattr(member, "classname"):
            name = member.member("fName", none_if_missing=True)
            members[name if name and name not in members else str(position)] = member
    return members


def _described(thing: Any) -> str:
    try:
        item = root_objects.convert(thing, "", None)
    except InputError:
        return str(thing.classname)
    words = [thing.classname, shape_in_words(item.values.shape)]
    if not thing.classname.startswith(("TMatrix", "TVector")):
        words.append("with errors" if item.errors else "no errors")
    words += ["flow bins filled"] * any(f.code == "flow_left_out" for f in item.findings)
    return ", ".join(words)
