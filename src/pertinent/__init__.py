"""Unfold, fit, diagnose and validate measurements with correlated uncertainties."""

import ast as _ast
from importlib import import_module as _import_module
from pathlib import Path as _Path

__version__ = "0.1.0"

# The stub beside this file lists the public names. Each is imported when first used, so that the
# command starts without NumPy.
_HOMES = {
    alias.name: statement.module
    for statement in _ast.parse(_Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, _ast.ImportFrom)
    for alias in statement.names
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pertinent' has no attribute {name!r}{_elsewhere(name)}")
    if _HOMES[name] == __name__ or name == "report":  # `report` is a package that can be called
        return _import_module(f"{__name__}.{name}")
    value = globals()[name] = getattr(_import_module(_HOMES[name]), name)
    return value


def _elsewhere(name: str) -> str:
    """A hint, if a subpackage exports `name`. Read as text, since probing must import nothing."""
    for package in ("io", "unfolding", "neutron", "mitigation", "ssr"):
        if f'"{name}",' in (_Path(__file__).parent / package / "__init__.py").read_text("utf-8"):
            return f". It is pertinent.{package}.{name}"
    return ""


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
