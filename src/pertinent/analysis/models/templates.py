"""``kind = "templates"``: histograms or simulated events, with a yield for each class."""

from typing import Any, Literal

from pydantic import Field

from pertinent.analysis.context import Context
from pertinent.analysis.frame import ModelSpec, located
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.models.templates import Templates

_Numbers = str | list[Any]


class TemplatesTable(ModelSpec):
    """The arguments of `Templates`, or with `events` those of `Templates.from_events`."""

    histograms: dict[str, _Numbers] = Field(default_factory=dict)
    variances: dict[str, _Numbers] = Field(default_factory=dict)
    events: dict[str, _Numbers] = Field(default_factory=dict)
    weights: dict[str, _Numbers] = Field(default_factory=dict)
    bins: _Numbers | dict[str, Any] | None = None
    statistics: bool | None = None
    density: Literal["joint", "marginals", "copula"] = "joint"
    systematics: dict[str, dict[str, _Numbers]] = Field(default_factory=dict)
    calibrated: bool = True

    def build(self, context: Context, data: Measurement) -> Templates:
        if bool(self.histograms) == bool(self.events):
            raise InputError(
                'Give either histograms.NAME = "file:item" or events.NAME for each class.'
            )
        if self.weights if self.histograms else self.variances:
            raise InputError("Histograms take `variances`, and events take `weights`.")

        def histogram(given: Any) -> Any:
            if not isinstance(given, str):
                return context.array(given)
            with context.files() as files:
                return files.histogram(given)

        def variation(given: _Numbers) -> Any:
            # Two rows of numbers may be one histogram or two, which `Templates` tells by size.
            is_pair = isinstance(given, list) and len(given) == 2 and isinstance(given[0], str)
            if isinstance(given, list) and not is_pair:
                return histogram(given).tolist()
            return tuple(map(histogram, given)) if is_pair else histogram(given)

        def loaded(key: str, given: dict[str, _Numbers], load: Any = context.array) -> Any:
            found = {}
            for name, each in given.items():
                with located(f"{key}.{name}"):
                    found[name] = load(each)
            return found

        options: dict[str, Any] = {
            **{key: getattr(self, key) for key in ("statistics", "density", "calibrated")},
            "systematics": {
                name: loaded(f"systematics.{name}", each, variation)
                for name, each in self.systematics.items()
            },
        }
        bins = None if self.bins is None else context.bins(self.bins)
        if self.histograms:
            histograms = loaded("histograms", self.histograms, histogram)
            first = next(iter(histograms.values()))
            if bins is None and getattr(first, "shape", None) == (data.domain.size,):
                bins = data.domain.bins
            variances = loaded("variances", self.variances)
            return Templates(histograms, variances=variances, bins=bins, **options)
        bins = data.domain.bins if bins is None else bins
        if bins is None:
            raise InputError("Events need `bins`, here or in the data.")
        events, weights = loaded("events", self.events), loaded("weights", self.weights)
        return Templates.from_events(events, bins, weights=weights, **options)
