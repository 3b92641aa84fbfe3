"""What templates add to the section of a fit: the stacked classes, and their fractions."""

from collections.abc import Iterator

import numpy as np

from pertinent.core.display import rounded
from pertinent.fitting.result import Fit
from pertinent.models.templates import Templates
from pertinent.plot.template_plots import stack
from pertinent.report.blocks import Block, Picture, Table, drawing

_MOST_AXES = 4


def extras(templates: Templates, fit: Fit) -> Iterator[Block]:
    """For every data set of `fit` that has templates."""
    sizes: dict[str, str] = {}
    for index, (model, data) in enumerate(zip(fit.models, fit.datasets, strict=True)):
        if not isinstance(model, Templates):
            continue
        for name, events in zip(model.names, model.events, strict=True):
            sizes.setdefault(name, "exact" if np.isinf(events) else f"{events:,.0f}")
        grid = data.bins is not None and data.bins.edges is not None and data.bins.ndim > 1
        names = data.bins.names[:_MOST_AXES] if data.bins is not None and grid else ("",)
        which = f" of {data.name or f'data set {index}'}" if len(fit.datasets) > 1 else ""
        for axis, name in enumerate(names):
            caption = f"The fitted classes{which}{f', projected on {name}' if name else ''}."
            yield Picture(drawing(stack, fit, index, axis), caption)
    parts = fit.fractions
    rows = [
        (name, rounded(fit.values[name], fit.errors[name]), rounded(part, parts.errors[name]), size)
        for (name, part), size in zip(parts.values.items(), sizes.values(), strict=True)
    ]
    yield Table(("class", "yield", "fraction", "effective events in the template"), rows, "Classes")
