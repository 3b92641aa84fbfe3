"""``[unfold]``: the true spectrum behind the data."""

from collections.abc import Mapping
from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step, located
from pertinent.core.errors import InputError, unknown


class Unfold(Step, Forwarding):
    """Unfolds `data` with `response`, by a `method` of `pertinent.unfolding`."""

    stage = 30
    data: str | None = None
    response: str | None = None
    method: str | dict[str, Any] | None = None

    def run(self, context: Context) -> Any:
        from pertinent.unfolding import unfold

        data = context.result(self.data, "data", key="data")
        response = context.result(self.response, "response", key="response")
        return context.call(unfold, self, data, response, method_from(self.method, context))


def method_from(given: str | Mapping[str, Any] | None, context: Context) -> Any:
    """The method that ``"SVD"``, or ``{kind = "SVD", rank = 5}``, stands for."""
    from pertinent import unfolding

    if given is None:
        return None
    options = {"kind": given} if isinstance(given, str) else dict(given)
    with located("method"):
        if "kind" not in options:
            raise InputError("The key 'kind' is missing, as in kind = \"IterativeBayes\".")
        kind = str(options.pop("kind"))
        names = [n for n in dir(unfolding) if n[0].isupper() and n not in ("Method", "Unfolded")]
        spellings = {name.lower(): name for name in names}
        name = spellings.get(kind.lower().replace("_", "").replace("-", "").replace(" ", ""))
        if name is None:
            raise unknown("method", kind, names)
        return context.call(getattr(unfolding, name), options)
