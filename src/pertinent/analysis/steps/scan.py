"""``[scan]``: an ensemble for each value of one key of the analysis file."""

import copy
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from pertinent.analysis.context import Context
from pertinent.analysis.frame import located, validated
from pertinent.analysis.steps.ensemble import EnsembleTable, machinery
from pertinent.core.errors import InputError, unknown


class ScanTable(EnsembleTable):
    """Runs the analysis with the key `setting`, as ``"step.key"``, at each of `values`.

    With a list of keys, each of them takes the value. `label` names the setting in the results.
    """

    stage = 72
    setting: str | Annotated[list[str], Field(min_length=1)]
    label: str | None = None
    values: list[Any] = Field(min_length=1)

    def run(self, context: Context) -> Any:
        from pertinent.studies.scan import scan

        settings = [self.setting] if isinstance(self.setting, str) else self.setting
        paths = [setting.split(".") for setting in settings]
        for name, *path in paths:
            if name not in context.document.entries or not path:
                steps = f" {unknown('step', name, context.document.entries)}" if path else ""
                raise InputError(f'setting: Give a step and its key, as in "fit.model".{steps}')

        def make(value: Any) -> tuple[Any, dict[str, Any]]:
            other = context
            for name, *path in paths:
                other = _varied(other, name, path, value)
            step = other.document.entries[context.name].step
            assert isinstance(step, ScanTable)
            try:
                return step.study(other, context)
            finally:
                context.inputs.update(other.inputs)

        with machinery(context) as shared:
            return scan(make, self.values, setting=self.label or paths[0][-1], **shared)


def _varied(context: Context, name: str, path: list[str], value: Any) -> Context:
    """A fresh run of the file, in which the step `name` has `value` under the keys `path`."""
    entry = context.document.entries[name]
    table = inner = copy.deepcopy(entry.step.model_dump(by_alias=True, exclude_unset=True))
    for key in path[:-1]:
        inner = inner.setdefault(key, {})
        if not isinstance(inner, dict):
            raise InputError(f'In {entry.label}, write {key} as a table: {key} = {{ kind = "…" }}.')
    inner[path[-1]] = value
    with located(entry.label):
        step = validated(type(entry.step), table)
    entries = {**context.document.entries, name: entry._replace(step=step)}
    settings = replace(context.settings, progress=None)
    return Context(replace(context.document, entries=entries), settings)
