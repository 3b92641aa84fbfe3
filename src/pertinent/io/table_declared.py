"""Tables whose header spells out each column's role, as in ``flux [relative shift]``."""

import re
from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError
from pertinent.io.document import Errors, Item
from pertinent.io.table import Table
from pertinent.io.table_roles import boxes

_ROLE = re.compile(
    r"'?(.*) \[(relative )?(low|high|point|error|shift|covariance|smearing|offset)(?: \d+)?\]"
)
_VALUE = re.compile(r"value( per bin width)?(?: \((.*)\))?")


def declared(table: Table, chosen: int | None) -> Item | None:
    """The measurement in a table like those that we write; None if this is another kind."""
    value = next(filter(None, map(_VALUE.fullmatch, table.names)), None)
    roles: dict[str, dict[tuple[str, bool], list[Array]]] = {}
    if value is None or chosen not in (None, table.names.index(value[0])):
        return None
    for number, name in enumerate(table.names, 1):
        if role := _ROLE.fullmatch(name):
            columns = roles.setdefault(role[3], {}).setdefault((role[1], bool(role[2])), [])
            columns.append(table.column(number))
    if not {"error", "shift", "covariance"} & set(roles):
        return None

    def each(kind: str) -> dict[str, Array]:
        return {label: np.stack(c, 1) for (label, _), c in roles.get(kind, {}).items()}

    errors = {
        label: Errors(columns[0], None, relative, shared=kind == "shift")
        for kind in ("error", "shift")
        for (label, relative), columns in roles.get(kind, {}).items()
    }
    keys: dict[str, Any] = {"density": bool(value[1]), "fastest": "z", "sources": {}}
    for (label, relative), columns in roles.get("covariance", {}).items():
        if len(columns) != len(table):
            raise InputError(
                f"{table.label} has {len(table)} rows, but a covariance for {len(columns)}. It may "
                "be cut short: copy it again. To leave out rows, use select."
            )
        keys["sources"][label] = {"covariance": np.stack(columns, 1), "relative": relative}
    for matrix in each("smearing").values():
        offset = next((column[:, 0] for column in each("offset").values()), None)
        keys["smearing"] = {"matrix": matrix, "offset": offset}
    low, high = each("low"), each("high")
    bins = None
    if low and list(low) == list(high):
        bins = boxes(np.hstack(list(low.values())), np.hstack(list(high.values())), list(low))
    x = {name: column[:, 0] for name, column in each("point").items()}
    x = {"x": next(iter(x.values()))} | x if len(x) == 1 and bins is None else x
    return Item(
        table.label, table.column(value[0]), errors, bins, x or None, unit=value[2], keys=keys
    )
