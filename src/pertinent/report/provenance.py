"""What it takes to repeat an analysis."""

import platform
import sys
from datetime import UTC, datetime
from typing import Any

import pertinent

_LIBRARIES = ("numpy", "scipy", "numba", "uproot")


def provenance(**known: Any) -> dict[str, Any]:
    """The time and the versions in use, with whatever else is `known` and not None."""
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    versions = {"pertinent": pertinent.__version__, "python": platform.python_version(), **loaded}
    made = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    return {"made": made, "versions": versions} | {k: v for k, v in known.items() if v is not None}
