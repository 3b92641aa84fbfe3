"""`write`: measurements and results into files."""

from pathlib import Path
from typing import Any

from pertinent.core.errors import InputError
from pertinent.io import stored
from pertinent.io.disk import PathLike, write_text


def write(thing: Any, path: PathLike) -> None:
    """Write a measurement, a result, or a dict of them by name."""
    if Path(path).suffix.lower() != ".json":
        raise InputError(f"Cannot write {path}. End its name in .json.")
    write_text(path, stored.dumps(thing))
