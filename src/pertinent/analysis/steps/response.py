"""``[response]``: what the detector does to a true spectrum."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step
from pertinent.core.errors import InputError
from pertinent.core.response import Response


class ResponseTable(Step, Forwarding):
    """A `matrix`, simulated counts (`matched`), or simulated events (`truth` and `reco`)."""

    stage = 20
    matrix: Any = None
    matched: Any = None
    truth: Any = None
    reco: Any = None

    def run(self, context: Context) -> Response:
        options = self.options
        for key in options.keys() & {"truth_bins", "reco_bins"}:
            if isinstance(options[key], str):
                options[key] = context.array(options[key], finite=False)
        for key in options.keys() & {"missed", "fakes", "generated", "reconstructed"}:
            options[key] = context.array(options[key])
        match [
            key for key in ("matrix", "matched", "truth", "reco") if key in self.model_fields_set
        ]:
            case ["matrix"]:
                return context.call(Response, options, context.array(self.matrix))
            case ["matched"]:
                return context.call(Response.from_counts, options, context.array(self.matched))
            case ["truth", "reco"]:
                events = (context.array(side, finite=False) for side in (self.truth, self.reco))
                return context.call(Response.from_events, options, *events)
        raise InputError("Give one of: `matrix`; `matched`; `truth` and `reco`.")
