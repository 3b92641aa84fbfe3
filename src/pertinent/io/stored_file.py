"""Our JSON files as documents: ``result.json:fit`` is one of the results in them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pertinent.core.arrays import numbers
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.io import stored
from pertinent.io.disk import read_text
from pertinent.io.document import Document, Item, shape_in_words


class StoredFile(Document):
    """Names lead through dicts and the fields of records, as in ``fit/prediction``."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.content = stored.loads(read_text(path), path)

    def thing(self, name: str | None) -> Any:
        """The record, array or value that `name` leads to."""
        found = self.content
        if isinstance(found, Mapping) and name in found:
            return found[name]
        for step in name.split("/") if name else ():
            if isinstance(found, Record):
                found = {key: getattr(found, key) for key in found.__dataclass_fields__}
            if not isinstance(found, Mapping):
                raise InputError(f"{self.path}: there is nothing under {name!r}.")
            found = found[self._find(step, found, "result")]
        return found

    def contents(self) -> dict[str, str]:
        named = self.content if isinstance(self.content, Mapping) else {"": self.content}
        return {
            name: f"array, {shape_in_words(thing.shape)}"
            if isinstance(thing, np.ndarray)
            else type(thing).__name__
            for name, thing in named.items()
        }

    def item(self, name: str | None) -> Item:
        thing, label = self.thing(name), f"{self.path}:{name}" if name else str(self.path)
        if isinstance(thing, Measurement):
            return Item(label, thing.values, bins=thing.bins, x=thing.x, unit=thing.unit)
        return Item(label, numbers(thing, label, finite=False))
