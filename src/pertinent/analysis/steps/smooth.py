"""``[smooth]``: a sign-simplicity curve, surface or perceptron through columns of a table."""

import re
from typing import Any, Literal

import numpy as np

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step, located
from pertinent.io import atomic


class Smooth(Step, Forwarding):
    """Smooths `y` against `x`. The `kind` follows from x having one, two or more columns."""

    stage = 40
    y: str | list[float]
    x: str | list[str] | list[float] | None = None
    kind: Literal["curve", "surface", "perceptron"] | None = None

    def run(self, context: Context) -> Any:
        from pertinent import ssr

        with located("y"):
            y = context.array(self.y)
        with located("x"):
            x = None if self.x is None else context.array(self.x)
        columns = 1 if x is None or x.ndim == 1 else x.shape[1]
        kind = self.kind or {1: "curve", 2: "surface"}.get(columns, "perceptron")
        x = np.arange(len(y)) if x is None else x.ravel() if columns == 1 else x
        fitted: Any
        if kind == "perceptron":
            fitted = context.call(ssr.perceptron, self, x, y, rng=context.seed, start=None)
        else:
            fitted = context.call(getattr(ssr, kind), self, x, y)
        if context.settings.out is not None:
            values = fitted.predict(x) if kind == "perceptron" else fitted.values
            names = ["x"] if columns == 1 else [f"x{i + 1}" for i in range(columns)]
            header = ",".join([*names, "y", "smoothed"])
            with atomic(context.output(re.sub(r"\W+", "_", context.name) + ".csv")) as path:
                table = np.column_stack([x, y, values])
                np.savetxt(path, table, "%.15g", ",", header=header, comments="")
        return fitted
