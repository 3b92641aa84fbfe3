"""Matplotlib figures of measurements and results. Each function takes ``ax=`` and returns axes.

The functions are those that the modules ``*_plots.py`` list in their ``__all__``.
"""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any


def _modules() -> Iterator[ModuleType]:
    for module in pkgutil.iter_modules(__path__):
        if module.name.endswith("_plots"):
            yield import_module(f"{__name__}.{module.name}")


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    is_module = name.startswith("_") or name in (m.name for m in pkgutil.iter_modules(__path__))
    for module in () if is_module else _modules():
        if name in module.__all__:
            value = globals()[name] = getattr(module, name)
            return value
    raise AttributeError(f"module 'pertinent.plot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for module in _modules() for name in module.__all__)
