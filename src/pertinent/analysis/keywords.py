"""Keys of a table, checked against the signature of the Python function that takes them."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from pertinent.analysis.frame import mistake
from pertinent.core.errors import InputError, unknown


def checked(
    function: Callable[..., Any],
    options: Mapping[str, Any],
    *,
    positional: int,
    fixed: Iterable[str],
    declared: Iterable[str],
    array: Callable[[Any], Any],
) -> dict[str, Any]:
    """`options` as keywords of `function`, whose `positional` and `fixed` arguments are given.

    `array` loads what the function takes as an array. `declared` are the table's other keys.
    """
    everything = list(inspect.signature(function).parameters.values())
    open_ended = any(p.kind is p.VAR_KEYWORD for p in everything)
    named = [p for p in everything[positional:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    free = {p.name: p for p in named if p.name not in fixed}
    for key in options:
        if key not in free and (not open_ended or key in fixed):
            raise unknown("key", key, dict.fromkeys([*declared, *free]))
    for name, parameter in free.items():
        if parameter.default is parameter.empty and name not in options:
            raise InputError(f"The key {name!r} is missing.")
    return {
        key: _converted(key, value, _hint(function, free[key]), array) if key in free else value
        for key, value in options.items()
    }


def _hint(function: Any, parameter: inspect.Parameter) -> Any:
    hint = parameter.annotation
    if isinstance(hint, str):
        from typing import get_type_hints

        holder = type("Holder", (), {"__annotations__": {"hint": hint}})
        try:
            return get_type_hints(holder, vars(sys.modules[function.__module__]))["hint"]
        except NameError:  # a type that is imported only for the type checker
            return Any
    return Any if hint is parameter.empty else hint


def _words(hint: Any) -> list[Any]:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [word for inner in get_args(hint) for word in _words(inner)]


def _converted(key: str, value: Any, hint: Any, array: Callable[[Any], Any]) -> Any:
    if re.search("ndarray|NDArray|ArrayLike|_SupportsArray", str(hint)):
        if isinstance(value, dict) and re.search(r"Mapping|dict\[", str(hint)):
            return {name: array(item) for name, item in value.items()}
        plain = isinstance(value, int | float) or (isinstance(value, str) and value in _words(hint))
        return value if plain else array(value)
    adapter = TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise mistake(error, value, hint, key) from None
