"""``[response]``: what the detector does to a true spectrum."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step, located
from pertinent.core.errors import InputError
from pertinent.core.histograms import contents
from pertinent.core.response import Response

_HISTOGRAMS = ("missed", "fakes", "generated", "reconstructed")


class ResponseTable(Step, Forwarding):
    """A `matrix`, simulated counts (`matched`), or simulated events (`truth` and `reco`).

    Events are arrays, or with `tree` the names of its branches, which are read in chunks. Bins
    may be those of a ``[data]`` step, as the reco bins of events are by default.
    """

    stage = 20
    matrix: Any = None
    matched: Any = None
    tree: str | list[str] | None = None
    truth: Any = None
    reco: Any = None
    truth_bins: Any = None
    reco_bins: Any = None

    def run(self, context: Context) -> Response:
        options = self.options
        data_steps = [n for n, entry in context.document.entries.items() if entry.kind == "data"]
        for key in ("truth_bins", "reco_bins"):
            given = getattr(self, key)
            if given is None and key == "reco_bins" and self.reco is not None and data_steps:
                options[key] = _bins_of(context, None, key)
            elif given in data_steps:
                options[key] = _bins_of(context, given, key)
            elif given is not None:
                with located(key):
                    options[key] = context.bins(given)
        forms = ("matrix", "matched", "tree", "truth", "reco")
        match [key for key in forms if key in self.model_fields_set]:
            case ["matrix"]:
                return self._from_matrix(context, options)
            case ["matched"]:
                for key in options.keys() & _HISTOGRAMS:
                    options[key] = _histogram(context, options[key], key)
                matched = _histogram(context, self.matched, "matched")
                return context.call(Response.from_counts, options, matched)
            case ["truth", "reco"]:
                events = (context.array(side, finite=False) for side in (self.truth, self.reco))
                return context.call(Response.from_events, options, *events)
            case ["tree", "truth", "reco"]:
                from pertinent.io import read_response

                with context.files() as files:
                    sides = {"truth": self.truth, "reco": self.reco}
                    return context.call(read_response, options, self.tree, files=files, **sides)
        raise InputError(
            "Give one of: `matrix`; `matched`; `truth` and `reco`, perhaps with `tree`."
        )

    def _from_matrix(self, context: Context, options: dict[str, Any]) -> Response:
        matrix = _histogram(context, self.matrix, "matrix")
        if hasattr(matrix, "axes") and len(matrix.axes) == 2:
            options = {"reco_bins": matrix.axes[0], "truth_bins": matrix.axes[1]} | options
        return context.call(Response, options, contents(matrix, "the response").values)


def _bins_of(context: Context, name: str | None, key: str) -> Any:
    if (bins := context.result(name, "data", key=key).bins) is None:
        raise InputError(f"{key}: The data have no bins to take. Give the edges.")
    return bins


def _histogram(context: Context, given: Any, key: str) -> Any:
    with located(key):
        if not isinstance(given, str):
            return context.array(given)
        with context.files() as files:
            return files.histogram(given)
