"""The base of everything that can be stored."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:
    from dataclasses import Field


class Record:
    """A frozen dataclass whose fields are its whole content.

    Fields hold numbers, strings, arrays, tuples, dicts with string keys, and other records. The
    names of the class and of its fields are part of the file format.
    """

    __dataclass_fields__: ClassVar[dict[str, "Field[Any]"]]

    @classmethod
    def assemble(cls, **content: Any) -> Self:
        """An instance made from fields that are known to be valid."""
        record = object.__new__(cls)
        record._set(**content)
        return record

    def _set(self, **content: Any) -> None:
        self.__dict__.update(content)

    def changed(self, **changes: Any) -> Self:
        """A copy with some fields replaced, unchecked, and with nothing cached."""
        kept = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in changes}
        return self.assemble(**kept, **changes)

    def stored(self) -> "Record":
        """What a file keeps of this record: itself, unless it holds a Python function."""
        return self
