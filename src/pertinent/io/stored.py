"""Our JSON format, which keeps any record whole.

Plain values are plain JSON, and tuples are lists. The rest are objects with a key that starts with
``$``: a ``$record``, an ``$array``, a ``$float`` that is not finite, a ``$dict`` that has such keys
of its own, or a ``$ref`` to the ``id`` of an earlier record or array.
"""

import base64
import json
import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import MISSING, fields
from pathlib import PurePath
from typing import Any

import numpy as np

import pertinent
from pertinent.core.arrays import Array, frozen
from pertinent.core.errors import InputError
from pertinent.core.records import Record
from pertinent.io.disk import reading
from pertinent.io.stored_names import is_storable, record_class

VERSION = 1
MOST_DEPTH = 100
SUFFIX = ".pertinent.json"  # of a record that lies beside the plain numbers

_MOST_LISTED = 2_000  # longer arrays are packed, which is smaller and far quicker


def dumps(thing: Any) -> str:
    """A record, or dicts and tuples of records, as the text of a file."""
    content = _compact(_Encoder().encode(thing))
    head = {
        "format": "pertinent",
        "version": VERSION,
        "written_by": pertinent.__version__,
        "crc32": _checksum(content),
    }
    return f'{json.dumps(head)[:-1]}, "content":\n{content}}}\n'


def loads(text: str, label: object) -> Any:
    """What `dumps` was given. Lists come back as tuples, and arrays are read-only."""
    with reading(label, "a JSON file of Pertinent's"):
        try:
            whole = json.loads(text)
        except RecursionError:
            raise _too_deep(label) from None
        if not isinstance(whole, dict) or whole.get("format") != "pertinent":
            raise InputError(
                f"{label} is JSON, but Pertinent did not write it. Give a table, a ROOT file, or "
                "HEPData's YAML."
            )
        if whole["version"] > VERSION:
            raise InputError(
                f"{label} has format version {whole['version']}, and this Pertinent reads up to "
                f"{VERSION}. Upgrade Pertinent."
            )
        thing = _Decoder(label).decode(whole["content"], 0)
        as_written = text.partition("\n")[2].removesuffix("}\n")
        # Indenting a file changes its text, and not its content.
        if whole["crc32"] != _checksum(as_written) and whole["crc32"] != _checksum(
            _compact(whole["content"])
        ):
            raise InputError(
                f"{label} was changed after it was written: its checksum does not match. "
                "Use the original file, or write it again."
            )
        return thing


def _checksum(content: str) -> int:
    return zlib.crc32(content.encode())


def _compact(content: Any) -> str:
    return json.dumps(content, allow_nan=False, separators=(",", ":"))


def _too_deep(label: object) -> InputError:
    return InputError(f"{label} is nested more than {MOST_DEPTH} levels deep, which is the limit.")


class _Encoder:
    def __init__(self) -> None:
        # The objects are held, so that none can die and pass its id on.
        self._seen: dict[int, tuple[int, Any]] = {}

    def encode(self, thing: Any, depth: int = 0) -> Any:
        if depth > MOST_DEPTH:
            raise _too_deep("What you asked to write")
        if isinstance(thing, np.generic):
            thing = thing.item()
        if thing is None or isinstance(thing, str | int):
            return thing
        if isinstance(thing, float):
            return thing if math.isfinite(thing) else {"$float": repr(thing)}
        if isinstance(thing, PurePath):
            return str(thing)
        if isinstance(thing, Record | np.ndarray):
            if id(thing) in self._seen:
                return {"$ref": self._seen[id(thing)][0]}
            number = len(self._seen)
            self._seen[id(thing)] = number, thing
            body = self._record(thing, depth) if isinstance(thing, Record) else _packed(thing)
            return {**body, "id": number}
        if isinstance(thing, tuple | list):
            return [self.encode(part, depth + 1) for part in thing]
        if isinstance(thing, Mapping) and all(isinstance(key, str) for key in thing):
            parts = {key: self.encode(part, depth + 1) for key, part in thing.items()}
            return {"$dict": parts} if any(key.startswith("$") for key in parts) else parts
        raise InputError(
            f"A file cannot hold this {type(thing).__name__}. Give Pertinent's measurements and "
            "results, numbers, text and arrays, or dicts of them by name."
        )

    def _record(self, record: Record, depth: int) -> dict[str, Any]:
        kept = record.stored()
        if not is_storable(type(kept)):
            raise InputError(
                f"A file cannot hold your own class {type(kept).__name__}. Replace it with one of "
                "Pertinent's."
            )
        content = {f.name: self.encode(getattr(kept, f.name), depth + 1) for f in fields(kept)}
        return {"$record": type(kept).__name__, "fields": content}


def _packed(array: Array) -> dict[str, Any]:
    if array.dtype.kind not in "biufU":
        raise InputError(
            f"A file cannot hold an array of {array.dtype}. Give real numbers or text."
        )
    is_text = array.dtype.kind == "U"
    head = {"$array": "str" if is_text else array.dtype.name, "shape": list(array.shape)}
    if is_text or (array.size <= _MOST_LISTED and np.isfinite(array).all()):
        return {**head, "data": array.ravel().tolist()}
    raw = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return {**head, "base64": base64.b64encode(raw).decode()}


def _unpacked(node: dict[str, Any]) -> Array:
    if not re.fullmatch(r"str|bool|(u?int|float)\d\d?", node["$array"]):
        raise ValueError(f"an array of {node['$array']}")
    kind = np.dtype(node["$array"])
    if "data" in node:
        flat = np.array(node["data"], dtype=kind)
    else:
        flat = np.frombuffer(base64.b64decode(node["base64"]), kind.newbyteorder("<"))
    return frozen(flat.reshape(node["shape"]))


class _Decoder:
    def __init__(self, label: object) -> None:
        self._label = label
        self._built: dict[int, Any] = {}

    def decode(self, node: Any, depth: int) -> Any:
        if depth > MOST_DEPTH:
            raise _too_deep(self._label)
        if isinstance(node, list):
            return tuple(self.decode(part, depth + 1) for part in node)
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return self._built[node["$ref"]]
        if "$float" in node:
            return float(node["$float"])
        if "$array" in node or "$record" in node:
            built = _unpacked(node) if "$array" in node else self._record(node, depth)
            return self._built.setdefault(node["id"], built)
        return {key: self.decode(part, depth + 1) for key, part in node.get("$dict", node).items()}

    def _record(self, node: dict[str, Any], depth: int) -> Record:
        name = node["$record"]
        if (kind := record_class(name)) is None:
            raise InputError(
                f"{self._label} holds a {name[:40]!r}, which this Pertinent does not know. "
                "Upgrade Pertinent."
            )
        content = {key: self.decode(part, depth + 1) for key, part in node["fields"].items()}
        known = {field.name: field for field in fields(kind)}
        for key in known.keys() ^ content.keys():
            # A field that is newer than the file takes its default.
            field = known.get(key)
            if field is None or (field.default is MISSING and field.default_factory is MISSING):
                raise ValueError(f"the field {key!r} of a {name} is missing or unknown")
            fresh = field.default_factory
            content[key] = field.default if fresh is MISSING else fresh()
        return kind.assemble(**content)
