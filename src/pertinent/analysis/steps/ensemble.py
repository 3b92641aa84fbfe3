"""``[ensemble]``: pseudo-experiments of a fit or an unfolding."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import FiniteFloat, NonNegativeInt, PositiveInt

from pertinent.analysis.context import CHECKPOINTS, Context
from pertinent.analysis.frame import Forwarding, Step, located
from pertinent.core.errors import InputError

_OWN = ("rng", "executor", "checkpoint", "progress")


class EnsembleTable(Step, Forwarding):
    """Repeats the step that `of` names `n` times. Further keys go to its experiment."""

    stage = 70
    of: str | None = None
    n: PositiveInt = 1000
    truth: dict[str, FiniteFloat] | str | list[Any] | None = None
    model: str | dict[str, Any] | None = None
    fractions: bool = False
    keep: NonNegativeInt | None = None
    batch_size: PositiveInt | None = None

    def run(self, context: Context) -> Any:
        from pertinent.studies.ensemble import ensemble

        result, keywords = self.study(context)
        with machinery(context) as shared:
            return ensemble(result, **keywords, **shared)

    def study(self, context: Context, written: Context | None = None) -> tuple[Any, dict[str, Any]]:
        """The result to repeat, and the keywords of `ensemble` that the table gives.

        In a scan, a `truth` or `model` that names the repeated step means it as `written`.
        """
        for key in self.options.keys() & _OWN:
            raise InputError(
                f"Leave out {key!r}: the file's seed and the command's options set it."
            )
        entries = context.document.entries
        result = context.result(self.of) if self.of else context.result(None, "fit", "unfold")

        def named(name: str, *kinds: str, key: str) -> Any:
            found = context.result(name, *kinds, key=key)
            return written.result(name) if written is not None and found is result else found

        keywords = self.options | {"n": self.n, "fractions": self.fractions}
        keywords |= {k: getattr(self, k) for k in self.model_fields_set & {"keep", "batch_size"}}
        if isinstance(self.truth, str) and self.truth in entries:
            source = named(self.truth, "fit", "unfold", "data", key="truth")
            keywords["truth"] = source if entries[self.truth].kind == "fit" else source.values
        elif self.truth is not None:
            with located("truth"):
                by_name = isinstance(self.truth, dict)
                keywords["truth"] = self.truth if by_name else context.array(self.truth)
        if isinstance(self.model, str) and self.model in entries:
            keywords["model"] = named(self.model, "fit", key="model").model
        elif self.model is not None:
            keywords["model"] = context.model(self.model, getattr(result, "datasets", [result])[0])
        return result, keywords


@contextmanager
def machinery(context: Context) -> Iterator[dict[str, Any]]:
    """The keywords of `ensemble` that come from the command, and the seed."""
    from pertinent.toys.workers import workers

    settings = context.settings
    with workers(settings.jobs, settings.scheduler) as executor:
        yield {
            "rng": context.seed,
            "executor": executor,
            "checkpoint": None if settings.out is None else settings.out / CHECKPOINTS,
            "progress": context.progress,
        }
