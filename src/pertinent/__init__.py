"""Unfold, fit, diagnose and validate measurements with correlated uncertainties."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported when first used, so that the command starts without NumPy.
_HOMES = {
    "Bins": "core.binning",
    "Covariance": "core.covariance",
    "Finding": "core.findings",
    "FitError": "core.errors",
    "Independent": "core.sources",
    "InputError": "core.errors",
    "Matrix": "core.sources",
    "Measurement": "core.measurement",
    "Poisson": "core.sources",
    "Response": "core.response",
    "Shared": "core.sources",
    "Smearing": "core.smearing",
    "Formula": "models.formula",
    "Prior": "models.base",
    "Templates": "models.templates",
    "Universes": "models.universes",
    "Fit": "fitting.result",
    "fit": "fitting.run",
    "cross_validate": "fitting.cross_validation",
    "Unfolded": "unfolding",
    "unfold": "unfolding",
    "audit": "checks.audit",
    "diagnose": "studies.diagnose",
    "ensemble": "studies.ensemble",
    "Diagnosis": "studies.diagnose",
    "constrain": "studies.constrain",
    "correlate": "models.correlated",
    "compare_minima": "studies.minima",
    "Ensemble": "toys.result",
    "scan": "studies.scan",
    "Scan": "studies.scan",
    "profiles": "studies.profiles",
    "check_unfolding": "studies.unfolding_checks",
    "compare_unfoldings": "studies.unfolding_comparison",
    "scan_strength": "studies.unfolding_comparison",
    "identify_response": "unfolding",
    "select_training": "studies.training",
    "boost": "studies.training",
    "advise_binning": "studies.training",
    "check_refolding": "studies.training",
    "trial": "studies.training",
    "compare_estimators": "studies.estimators",
    "false_mode": "studies.false_mode",
    "read": "io",
    "write": "io",
}
_MODULES = ("mitigation", "neutron", "plot", "report", "ssr", "unfolding")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"pertinent.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'pertinent' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"pertinent.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
