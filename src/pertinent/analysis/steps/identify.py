"""``[identify]``: a response from training pairs, selected and boosted if asked for."""

from collections import Counter
from typing import Any

import numpy as np

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Step, located
from pertinent.core.arrays import Array
from pertinent.core.errors import InputError


class Select(Forwarding):
    """The keywords of `select_training`."""

    data: str | None = None
    models: str | list[str | int] | None = None


class Boost(Forwarding):
    """Spare realisations of every training spectrum, ``(rounds, samples, bins)``."""

    recos: Any
    truths: Any = None
    variances: Any = None


class Identify(Step, Forwarding):
    """`truths` and `recos` have one spectrum a row. Other keys go to `identify_response`."""

    stage = 20
    truths: Any
    recos: Any
    variances: Any = None
    truth_bins: Any = None
    reco_bins: Any = None
    truth_points: Any = None
    select: Select | None = None
    boost: Boost | None = None

    def run(self, context: Context) -> Any:
        from pertinent.unfolding import identify_response
        from pertinent.unfolding.identification.training import Training

        pairs = _arrays(self, context)
        places = {
            key: context.bins(given)
            for key in ("truth_bins", "reco_bins")
            if (given := getattr(self, key)) is not None
        } | self._points(context)
        Training.of(**pairs, **places)  # so that a mistake is named by its row in the file
        kept = self._selected(context, pairs)
        chosen = {key: rows[kept] for key, rows in pairs.items()}
        response = context.call(identify_response, self, **({"variances": None} | chosen), **places)
        with located("boost"):
            return response if self.boost is None else self._boosted(context, response, pairs, kept)

    def _points(self, context: Context) -> dict[str, Any]:
        given = self.truth_points
        if isinstance(given, dict):
            return {"truth_points": {name: context.array(item) for name, item in given.items()}}
        return {} if given is None else {"truth_points": context.array(given)}

    def _selected(self, context: Context, pairs: dict[str, Array]) -> Array:
        from pertinent.studies.training import select_training

        if self.select is None:
            return np.arange(len(pairs["recos"]))
        with located("select"):
            models: Any = self.select.models
            if isinstance(models, str):
                with context.files() as files:
                    models = files.labels(models)
            data = context.result(self.select.data, "data", key="data")
            fixed = {"models": models, "variances": pairs.get("variances")}
            selection = context.call(select_training, self.select, data, pairs["recos"], **fixed)
        context.keep("selection", selection)
        return selection.kept

    def _boosted(
        self, context: Context, response: Any, pairs: dict[str, Array], kept: Array
    ) -> Any:
        from pertinent.studies.training import boost

        assert self.boost is not None
        spares = _arrays(self.boost, context)
        rounds = len(spares["recos"])
        spares.setdefault(
            "truths", np.broadcast_to(pairs["truths"], (rounds, *pairs["truths"].shape))
        )
        for key, own in pairs.items():
            shape = spares[key].shape if key in spares else "none"
            if shape != (rounds, *own.shape):
                raise InputError(
                    f"{key} needs the shape (rounds, {', '.join(map(str, own.shape))}), with one "
                    f"spare of every training spectrum for each round, and has {shape}."
                )
        used = Counter[int]()

        def simulate(index: int, _: np.random.Generator) -> tuple[Array, ...]:
            used[index] += 1
            return tuple(spares[key][used[index] - 1, kept[index]] for key in pairs)

        return context.call(boost, self.boost, response, simulate, rounds=rounds, rng=None)


def _arrays(table: Identify | Boost, context: Context) -> dict[str, Array]:
    given = {key: getattr(table, key) for key in ("truths", "recos", "variances")}
    return {key: context.array(value) for key, value in given.items() if value is not None}
