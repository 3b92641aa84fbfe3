"""``kind = "universes"``: a generator's throws as the model of a fit."""

from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import ModelSpec
from pertinent.analysis.steps.universes import UniverseKeys
from pertinent.core.errors import InputError, listed
from pertinent.core.measurement import Measurement


class UniversesModel(ModelSpec, UniverseKeys):
    """The ``[universes]`` step that `of` names, or the keys of such a step."""

    of: str | None = None

    def build(self, context: Context, data: Measurement) -> Any:
        own = self.model_fields_set - {"kind", "of"}
        if own and (self.of is not None or not own & {"file", "parameters", "predictions"}):
            raise InputError(f"Put {listed(sorted(own))} in the [universes] table.")
        return self.universes(context) if own else context.result(self.of, "universes")
