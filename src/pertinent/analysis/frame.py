"""What a table of the analysis file is, and how its mistakes are told."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from pertinent.core.errors import FitError, InputError, listed, unknown

if TYPE_CHECKING:
    from pertinent.analysis.context import Context
    from pertinent.core.measurement import Measurement


class Spec(BaseModel):
    """A table whose keys are the fields of the class."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_not_one(cls, given: Any, convert: Callable[[Any], Any]) -> Any:
        value = convert(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("Give a number, not true or false.")
        return value

    @property
    def options(self) -> dict[str, Any]:
        """The keys that are not fields, which only a `Forwarding` table has."""
        return dict(self.model_extra or {})


class Forwarding(Spec):
    """A table whose further keys are the keywords of a Python function: see `Context.call`."""

    model_config = ConfigDict(extra="allow")


class Step(Spec):
    """A top-level table. Steps run in the order of their `stage`, or earlier if one is needed."""

    stage: ClassVar[int] = 50
    name: str | None = None

    def run(self, context: "Context") -> Any:
        """The record that the step makes, or None if it only writes files."""
        raise NotImplementedError


class ModelSpec(Spec):
    """The `model` of a fit, where that is a table with a `kind`."""

    kind: str

    def build(self, context: "Context", data: "Measurement") -> Any:
        """What `pertinent.fit` takes as the model of `data`."""
        raise NotImplementedError


_Spec = TypeVar("_Spec", bound=Spec)


def kinds(package: str) -> list[str]:
    """The kinds of ``"steps"`` or ``"models"``, found without importing any."""
    folder = import_module(f"pertinent.analysis.{package}").__path__
    return sorted(m.name for m in pkgutil.iter_modules(folder) if not m.name.startswith("_"))


def spec_class(package: str, kind: str, base: type[_Spec]) -> type[_Spec]:
    """The subclass of `base` that the module for `kind` defines last."""
    if kind not in kinds(package):
        raise unknown("table" if package == "steps" else "kind of model", kind, kinds(package))
    module = import_module(f"pertinent.analysis.{package}.{kind}")
    classes = [c for c in vars(module).values() if isinstance(c, type) and issubclass(c, base)]
    return [c for c in classes if c.__module__ == module.__name__][-1]


def keys(spec: type[BaseModel]) -> list[str]:
    """The keys that a table declares."""
    return [field.alias or name for name, field in spec.model_fields.items()]


def validated(spec: type[_Spec], table: Any) -> _Spec:
    """`table` as a `spec`, or an error that names the first wrong key."""
    try:
        return spec.model_validate(table)
    except ValidationError as error:
        raise mistake(error, table, spec) from None


def mistake(error: ValidationError, table: Any, root: Any, key: str | None = None) -> InputError:
    """One sentence for pydantic's complaints about `table`, which should have been a `root`."""
    # A misspelt key is also a missing one, and of a union's branches the deepest is the one meant.
    problems = sorted(
        error.errors(),
        key=lambda p: (
            p["type"] != "extra_forbidden",
            -len(_path(p["loc"], table)),
            p["type"] not in ("missing", "value_error"),
        ),
    )
    first = problems[0]
    path = _path(first["loc"], table)
    place = _dotted([key, *path] if key else path)
    if first["type"] == "extra_forbidden":
        known = dict.fromkeys(k for spec in _specs_at(root, path[:-1]) for k in keys(spec))
        inside = _dotted([key, *path[:-1]] if key else path[:-1])
        return InputError(f"{inside and f'in {inside}: '}{unknown('key', path[-1], known)}")
    if first["type"] == "missing" and isinstance(first["input"], Mapping):
        needed = str(first["loc"][-1])
        typed = _likely_meant(needed, first["input"])
        hint = f" Is {typed!r} meant to be that?" if typed else ""
        return InputError(f"{place and f'in {place}: '}The key {needed!r} is missing.{hint}")
    if first["type"] == "value_error":
        return InputError(f"{place and f'{place}: '}{first['ctx']['error']}")
    given = first["input"]
    if first["type"] == "literal_error" and isinstance(given, str):
        choices = first["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return InputError(f"{place}: {unknown('value', given, choices)}")
    wanted = dict.fromkeys(_wanted(p) for p in problems if _path(p["loc"], table) == path)
    shown = repr(given) if len(repr(given)) < 60 else f"{repr(given)[:57]}..."
    either = listed(wanted).replace(" and ", " or ")
    return InputError(f"{place or 'It'} should be {either}, not {shown}.")


def _likely_meant(needed: str, table: Mapping[str, Any]) -> str | None:
    from difflib import get_close_matches

    return next((k for k in table if get_close_matches(k.lower(), [needed], cutoff=0.75)), None)


def _wanted(problem: Mapping[str, Any]) -> str:
    plain = {
        "dict": "a table",
        "model": "a table",
        "list": "a list",
        "tuple": "a list",
        "sequence": "a list",
        "string": "text in quotes",
        "float": "a number",
        "int": "a whole number",
        "bool": "true or false",
        "missing": "a longer list",
    }
    fallback = str(problem["msg"]).removeprefix("Input should be ")
    if problem["type"] in ("too_long", "too_short"):
        bound = problem["ctx"].get("max_length", problem["ctx"].get("min_length"))
        return f"a list of at {'most' if problem['type'] == 'too_long' else 'least'} {bound}"
    return plain.get(problem["type"].split("_")[0], fallback)


def _path(location: Iterable[str | int], table: Any) -> list[str | int]:
    """The parts of pydantic's location that are the user's keys, not the names of types."""
    path = []
    for part in location:
        in_list = isinstance(table, list) and isinstance(part, int) and part < len(table)
        if in_list or (isinstance(table, Mapping) and part in table):
            path.append(part)
            table = table[part]
    return path


def _dotted(path: Iterable[str | int]) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path).removeprefix(".")


def _specs_at(annotation: Any, path: list[str | int]) -> Iterator[type[BaseModel]]:
    """The tables that can stand at `path` below a value of this type."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = dict(zip(keys(annotation), annotation.model_fields.values(), strict=True))
        if not path:
            yield annotation
        elif path[0] in fields:
            yield from _specs_at(fields[str(path[0])].annotation, path[1:])
        return
    container = getattr(annotation, "__origin__", None) in (dict, list, tuple, Mapping)
    if path or not container:
        for inner in get_args(annotation):
            yield from _specs_at(inner, path[1:] if container else path)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` before the message of any error of ours."""
    try:
        yield
    except (InputError, FitError) as error:
        if place and not getattr(error, "in_step", False):
            error.args = (f"{place}: {error}",)
        raise
