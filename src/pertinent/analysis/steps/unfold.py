"""``[unfold]``: the true spectrum behind the data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pydantic import PositiveInt

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Spec, Step, located
from pertinent.core.errors import InputError, unknown

if TYPE_CHECKING:
    from pertinent.unfolding import Unfolded

MethodKey: TypeAlias = str | dict[str, Any]


class Checks(Spec):
    """Further `truths` to test, by name, and the steps of further simulations, `responses`."""

    truths: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    responses: list[str] = []  # noqa: RUF012


class Unfold(Step):
    """Unfolds `data` with `response`, by a `method` of `pertinent.unfolding`.

    A `background` is a [data] step, numbers or ``"file:item"``, or a table of those. Each of the
    `alternatives` is one or more [response] steps. `checks`, `scan` and `compare` add studies; the
    last two run `toys` pseudo-experiments about `truth`.
    """

    stage = 30
    data: str | None = None
    response: str | None = None
    method: MethodKey | None = None
    reference: MethodKey | None = None
    background: Any = None
    alternatives: dict[str, str | list[str]] = {}  # noqa: RUF012
    rebin: Any = None
    normalise: bool = False
    per_width: bool = False
    unit: str | None = None
    checks: bool | Checks = True
    scan: bool | Literal["if-any"] | list[int] | list[float] = False
    compare: bool | list[MethodKey] = False
    toys: PositiveInt | None = None
    truth: Any = None

    def run(self, context: Context) -> Any:
        from pertinent.unfolding import unfold

        result = unfold(
            context.measurement(self.data or self._only(context, "data"), key="data"),
            self._response(context, self.response or self._only(context, "response", "identify")),
            method_from(self.method, context),
            background=self._background(context, self.background),
            alternatives={
                name: [
                    self._response(context, step, f"alternatives.{name}") for step in _list(steps)
                ]
                for name, steps in self.alternatives.items()
            },
            reference=method_from(self.reference, context, "reference"),
        )
        # The result goes in first, so that the report shows it before its studies.
        context.results[context.name] = shown = self._shown(context, result)
        self._study(context, result)
        return shown

    def _only(self, context: Context, *kinds: str) -> str:
        """The step of these kinds that no background, alternative or check has claimed."""
        parts = self.background.values() if isinstance(self.background, dict) else [self.background]
        claimed = [*parts, *(step for steps in self.alternatives.values() for step in _list(steps))]
        claimed += self.checks.responses if isinstance(self.checks, Checks) else []
        entries = context.document.entries.items()
        names = [name for name, entry in entries if entry.kind in kinds and name not in claimed]
        if len(names) != 1:
            choice = f'Choose one with {kinds[0]} = "{names[0]}".' if names else "Add one."
            raise InputError(
                f"It needs one [{kinds[0]}] table, and there are {len(names)}. {choice}"
            )
        return names[0]

    @staticmethod
    def _response(context: Context, name: str, key: str = "response") -> Any:
        return context.result(name, "response", "identify", key=key)

    def _background(self, context: Context, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: self._background(context, part) for name, part in given.items()}
        if not isinstance(given, str):
            return given
        if given in context.document.entries or "." not in given:
            return context.measurement(given, key="background")
        with located("background"), context.files() as files:
            return files.histogram(given)

    def _shown(self, context: Context, result: "Unfolded") -> "Unfolded":
        if self.rebin is not None:
            with located("rebin"):
                result = result.rebin(context.bins(self.rebin))
        result = result.normalised() if self.normalise else result
        result = result.per_width() if self.per_width else result
        return result if self.unit is None else result.changed(unit=self.unit)

    def _study(self, context: Context, result: "Unfolded") -> None:
        if self.checks:
            from pertinent.studies.unfolding_checks import check_unfolding

            more = self.checks if isinstance(self.checks, Checks) else Checks()
            with located("checks"):
                truths = {name: context.array(truth) for name, truth in more.truths.items()}
                others = {
                    name: self._response(context, name, "responses") for name in more.responses
                }
                context.keep("checks", check_unfolding(result, truths, responses=others))
        if not self.scan and not self.compare:
            return
        from pertinent.studies.unfolding_comparison import compare_unfoldings, scan_strength

        trial: dict[str, Any] = {"n": self.toys, "rng": context.seed, "progress": context.progress}
        with located("truth"):
            trial["truth"] = None if self.truth is None else context.array(self.truth)
        if self.scan and (self.scan != "if-any" or result.details.get(str(result.method.setting))):
            with located("scan"):
                strengths = self.scan if isinstance(self.scan, list) else None
                context.keep("scan", scan_strength(result, strengths, **trial))
        if self.compare:
            methods = None
            if isinstance(self.compare, list):
                methods = [method_from(given, context, "compare") for given in self.compare]
            with located("compare"):
                context.keep("comparison", compare_unfoldings(result, methods=methods, **trial))


def _list(steps: str | list[str]) -> list[str]:
    return [steps] if isinstance(steps, str) else steps


def method_from(
    given: str | Mapping[str, Any] | None, context: Context, key: str = "method"
) -> Any:
    """The method that ``"SVD"``, or ``{kind = "SVD", rank = 5}``, stands for."""
    from pertinent import unfolding

    if given is None:
        return None
    options = {"kind": given} if isinstance(given, str) else dict(given)
    with located(key):
        if "kind" not in options:
            raise InputError("The key 'kind' is missing, as in kind = \"IterativeBayes\".")
        kind = str(options.pop("kind"))
        others = ("IdentifiedResponse", "Method", "Unfolded")
        names = [name for name in dir(unfolding) if name[0].isupper() and name not in others]
        spellings = {name.lower(): name for name in names} | {"bayes": "IterativeBayes"}
        name = spellings.get(kind.lower().replace("_", "").replace("-", "").replace(" ", ""))
        if name is None:
            raise unknown("method", kind, names)
        return context.call(getattr(unfolding, name), options)
