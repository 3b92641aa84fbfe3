"""``pertinent smooth``."""

from pathlib import Path
from typing import Any

import click

from pertinent.cli._shared import execute, out_option


@click.command(short_help="Smooth a table by sign-simplicity regression.")
@click.argument("file")
@click.option("-x", multiple=True, help="The column of positions. Give two for a surface.")
@click.option("-y", help="The column to smooth.")
@click.option("--norm", type=click.Choice(["l1", "l2"], False), help="A polygon, or a spline.")
@click.option("--constraint", type=click.Choice(["partial_sum", "run"], False))
@click.option("--threshold", metavar="N|auto", help="A lower one follows the data more closely.")
@click.option("--kind", type=click.Choice(["curve", "surface", "perceptron"], False))
@out_option
def command(
    file: str, x: tuple[str, ...], y: str | None, threshold: str | None, out: Path | None,
    **options: Any,
) -> None:  # fmt: skip
    """Find the simplest curve or surface through FILE whose residual signs look random.

    Columns go by name, or by number from 1. Without -x and -y, the table has the columns y; x
    and y; or x, y and z by those names. With -o, the smoothed values are in smooth.csv.
    """
    from pertinent.io import read_table, split_reference

    table = read_table(file)
    positions, values = _columns(table, x, y)
    against = " and ".join(map(repr, positions)) or "the row number"
    click.echo(f"Smoothing {values!r} against {against}.", err=True)
    path = split_reference(file)
    prefix = f"{path[0]}:{path[1]}/" if path[1] else f"{path[0]}:"
    step: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    step["y"] = f"{prefix}{values}"
    if positions:
        step["x"] = [f"{prefix}{column}" for column in positions]
    if threshold is not None:
        step["threshold"] = threshold if threshold == "auto" else click.FLOAT(threshold)
    execute({"smooth": step}, out)


def _columns(table: Any, x: tuple[str, ...], y: str | None) -> tuple[list[str], str]:
    from pertinent.core.errors import InputError, listed

    numeric = table.numeric
    given = [table.names[table.index(key)] for key in (*x, *([y] if y else []))]
    rest = [name for name in numeric if name not in given]
    by_name = {name.lower(): name for name in numeric}
    if x and y:
        return given[:-1], given[-1]
    if x and len(rest) == 1:
        return given, rest[0]
    if y and len(rest) <= 1:
        return rest, given[0]
    # If only the second of two columns is sorted, it may well be the abscissa.
    swapped = len(rest) == 2 and _is_sorted(table, rest[1]) and not _is_sorted(table, rest[0])
    if not given and 1 <= len(rest) <= 2 and by_name.keys() != {"x", "y"} and not swapped:
        return rest[:-1], rest[-1]
    if not given and by_name.keys() >= {"x", "y"}:
        *positions, values = (by_name[axis] for axis in "xyz" if axis in by_name)
        return positions, values
    raise InputError(
        f"{table.label} has the numeric columns {listed(numeric) or 'none'}. Say which to smooth "
        "with -y, and against which with -x."
    )


def _is_sorted(table: Any, name: str) -> bool:
    values = table.column(name)
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())
