"""``pertinent fit``."""

from pathlib import Path
from typing import Any

import click

from pertinent.cli._shared import Fraction, execute, out_option


class _Named(click.ParamType[tuple[str, Any]]):
    """``NAME=NUMBER``, or with a `separator` two numbers."""

    def __init__(self, form: str, separator: str | None = None) -> None:
        self.name, self._separator = f"NAME={form}", separator

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, Any]:
        name, _, text = value.partition("=")
        try:
            if self._separator is None:
                return name.strip(), float(text)
            first, second = text.split(self._separator)
            ends = ("-inf", "inf") if self._separator == ":" else ("", "")
            return name.strip(), [float(first or ends[0]), float(second or ends[1])]
        except ValueError:
            self.fail(f"write {self.name}, not {value!r}.", param, ctx)


def _by_name(given: dict[str, Any], option: str) -> dict[str, Any]:
    named = dict(given[option])
    if len(named) < len(given[option]):
        raise click.UsageError(f"--{option} names one parameter twice.")
    return named


@click.command(short_help="Fit a formula to the data in one file.")
@click.argument("data")
@click.argument("formula")
@click.option("--x", metavar="COLUMN", help="The column of the points.")
@click.option("--values", metavar="COLUMN", help="The column of the values.")
@click.option("--errors", metavar="COLUMN", help="The column of their independent errors.")
@click.option("--counts", is_flag=True, help="The values are Poisson counts.")
@click.option("--covariance", metavar="FILE", help="A covariance matrix of the values.")
@click.option("--relative", is_flag=True, help="The errors, or the covariance, are fractions.")
@click.option("--norm", type=Fraction(), help="A shared normalisation error: 0.2, or 20%.")
@click.option("-s", "--start", type=_Named("VALUE"), multiple=True, help="A start value.")
@click.option("--fix", type=_Named("VALUE"), multiple=True, help="Hold a parameter still.")
@click.option("--bound", type=_Named("LOW:HIGH", ":"), multiple=True, help="Either may be empty.")
@click.option("--prior", type=_Named("CENTRE,ERROR", ","), multiple=True, help="A normal prior.")
@click.option("--published", is_flag=True, help="Leave the errors at the data: plain, biased GLS.")
@click.option("--ensemble", type=click.IntRange(1), metavar="N", help="Run N pseudo-experiments.")
@out_option
def command(data: str, formula: str, out: Path | None, **given: Any) -> None:
    """Fit FORMULA to the measurement in DATA: a table, FILE.root:NAME, a HEPData table…

    \b
    pertinent fit decay.csv "a * exp(-x / tau)" --norm 0.05 --bound tau=0:
    pertinent fit line.csv -- "-a * x + b"    (-- before a leading minus)
    """
    fit = {
        "model": formula,
        "start": _by_name(given, "start"),
        "fixed": _by_name(given, "fix"),
        "bounds": _by_name(given, "bound"),
        "priors": _by_name(given, "prior"),
        "covariance": "published" if given["published"] else "model",
    }
    keys = {
        key: given[key] for key in ("x", "values", "errors", "counts", "covariance", "relative")
    }
    measured = {"file": data} | {key: value for key, value in keys.items() if value}
    if given["norm"]:
        measured["sources"] = {"norm": {"shifts": given["norm"], "relative": True}}
    tables = {"data": measured, "fit": fit}
    if given["ensemble"]:
        tables["ensemble"] = {"n": given["ensemble"]}
    execute(tables, out)
