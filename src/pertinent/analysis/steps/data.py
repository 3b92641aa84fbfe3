"""``[data]``: a measurement, from the keys that `pertinent.read` takes."""

from typing import TYPE_CHECKING, Any

from pertinent.analysis.frame import Forwarding, Step
from pertinent.core.errors import InputError, listed, unknown

if TYPE_CHECKING:
    from pertinent.analysis.context import Context


class Data(Step, Forwarding):
    """`file` is the main file. The other keys name columns or objects in it, or other files."""

    stage = 10
    file: str | None = None
    audit: bool = False

    def run(self, context: "Context") -> Any:
        from pertinent.analysis.edges import is_even
        from pertinent.core.measurement import Measurement
        from pertinent.io.keys import Keys
        from pertinent.io.reading import read_from

        known = ["file", "audit", *Keys.__dataclass_fields__]
        for key in self.options:
            if key not in known:
                raise unknown("key", key, known)
        keys = self.options
        for key in ("bins", "rebin"):
            bins = keys.get(key)
            axes = (
                bins.values() if isinstance(bins, dict) else bins if isinstance(bins, list) else ()
            )
            if any(map(is_even, [bins, *axes])):
                keys[key] = context.bins(bins)
        with context.files() as files:
            found = read_from(files, self.file, keys)
        if not isinstance(found, Measurement):
            inside = listed(map(repr, found)) if isinstance(found, dict) else type(found).__name__
            raise InputError(f"{self.file} holds {inside}. Name a measurement, as in 'file:name'.")
        if self.audit:
            from pertinent.checks.audit import audit

            found = found.changed(findings=audit(found))
        return found.changed(name=self.name) if self.name else found
