"""`write`: measurements and results into files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pertinent.core.errors import InputError
from pertinent.io import stored
from pertinent.io.disk import PathLike, write_text
from pertinent.io.parts import publishable


def write(
    thing: Any,
    path: PathLike,
    *,
    comment: str | None = None,
    description: str | None = None,
    keywords: Mapping[str, Any] | None = None,
) -> None:
    """Write `thing` atomically, at full precision, in the format that the ending of `path` names.

    ``.json`` keeps any measurement or result whole, or a dict of them by name. A measurement, or a
    dict of them, can also go into ``.root``, or into a HEPData submission: a folder (no ending),
    ``.zip`` or ``.tar.gz``. ``.csv`` takes one measurement.

    `comment` (the abstract), `description` (of the table of values) and `keywords`, such as
    ``{"reactions": ["P P --> Z0 X"]}``, are for HEPData.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError("Give what to write first and the path second: write(result, 'out.json').")
    target = Path(path)
    ending = (
        ".tar.gz" if target.name.lower().endswith((".tar.gz", ".tgz")) else target.suffix.lower()
    )
    if ending in ("", ".zip", ".tar.gz") or (
        target.is_dir() and ending not in (".json", ".root", ".csv")
    ):
        from pertinent.io.hepdata_writer import write_submission

        write_submission(publishable(thing, "HEPData"), target, comment, description, keywords)
    elif comment or description or keywords:
        raise InputError(f"comment, description and keywords are for HEPData, and not for {path}.")
    elif ending == ".json":
        write_text(target, stored.dumps(thing))
    elif ending == ".root":
        from pertinent.io.root_writer import write_root

        write_root(publishable(thing, "A ROOT file"), target)
    elif ending == ".csv":
        from pertinent.io.csv_writer import write_csv

        first, *more = publishable(thing, "A CSV file").values()
        if more:
            raise InputError(f"{path} can hold one measurement. Write each to a file of its own.")
        write_csv(first, target)
    else:
        raise InputError(
            f"Cannot write {path}: end its name in .json, .root or .csv, or for HEPData in .zip, "
            ".tar.gz or nothing (a folder)."
        )
