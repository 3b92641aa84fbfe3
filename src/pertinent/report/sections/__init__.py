"""One module for each kind of result, named after its class: `FalseMode` in ``false_mode.py``.

A module has ``blocks(result)``. One named after a model or an unfolding method has
``extras(part, result)`` instead, whose blocks follow those of the fit or the unfolding.
``headline(result)`` gives the numbers for the top of the page, where its first `Facts` will not do.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pertinent.report.blocks import Block, Facts, summarised


def snake_name(kind: type) -> str:
    """``false_mode`` for `FalseMode`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()


def _lookup(thing: Any, function: str) -> Callable[..., Any] | None:
    for kind in type(thing).__mro__:
        snake = snake_name(kind)
        if snake.isidentifier() and find_spec(f"{__name__}.{snake}"):
            found = getattr(import_module(f"{__name__}.{snake}"), function, None)
            if found is not None:
                return found  # type: ignore[no-any-return]
    return None


def blocks_of(result: Any) -> Iterator[Block]:
    """What the report shows of `result`: its section, or else its summary."""
    yield from (_lookup(result, "blocks") or summarised)(result)


def headline_of(result: Any, blocks: Iterable[Block]) -> Mapping[str, str]:
    """The few numbers that stand for `result`, by label: its own choice, or its first facts."""
    if (headline := _lookup(result, "headline")) is not None:
        return dict(headline(result))
    return next((block.facts for block in blocks if isinstance(block, Facts)), {})


def extras_of(part: Any, result: Any) -> Iterator[Block]:
    """What a model or a method, `part`, adds to the section of `result`."""
    extras = _lookup(part, "extras")
    if extras is not None:
        yield from extras(part, result)
