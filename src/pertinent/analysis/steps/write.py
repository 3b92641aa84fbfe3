"""``[write]``: export a result, as `pertinent.write` does."""

from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from pertinent.analysis.frame import Step
from pertinent.core.errors import InputError

if TYPE_CHECKING:
    from pertinent.analysis.context import Context


class Write(Step):
    """`file` lies in the output folder. `of` names the steps; by default, the unfolded result."""

    stage = 90
    file: str
    of: str | list[str] | None = None
    comment: str | None = None
    description: str | None = None
    keywords: dict[str, Any] | None = None

    def run(self, context: "Context") -> None:
        from pertinent.io import write

        place = PurePath(self.file)
        if place.is_absolute() or ".." in place.parts or str(place) in (".", "result.json"):
            raise InputError(f"Give file a new name within the output folder, not {self.file!r}.")
        thing: Any
        if isinstance(self.of, list):
            thing = {name: context.result(name) for name in self.of}
        else:
            thing = context.measurement(None) if self.of is None else context.result(self.of)
        about = {key: getattr(self, key) for key in ("comment", "description", "keywords")}
        write(thing, context.output(self.file), **about)
