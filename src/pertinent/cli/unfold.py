"""``pertinent unfold``."""

from pathlib import Path
from typing import Any

import click

from pertinent.cli._shared import execute, out_option

_PARTS = (
    "missed",
    "fakes",
    "generated",
    "reconstructed",
    "scale",
    "flow",
    "truth_bins",
    "reco_bins",
)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"write NAME=VALUE, not {text!r}.", param_hint="--set")
    for kind in (int, float):
        try:
            return name.strip(), kind(value)
        except ValueError:
            continue
    return name.strip(), value.strip()


@click.command(short_help="Unfold a spectrum, check the result, and compare methods.")
@click.argument("data")
@click.argument("response")
@click.option("--values", metavar="COLUMN", help="The column of DATA that holds the values.")
@click.option("--errors", metavar="COLUMN", help="The column of their independent errors.")
@click.option("--counts", is_flag=True, help="The values are Poisson counts.")
@click.option("--covariance", metavar="FILE", help="A covariance matrix of the values.")
@click.option("--background", metavar="FILE", help="A histogram to subtract from the data.")
@click.option("--probabilities", is_flag=True, help="RESPONSE is per true event, not counts.")
@click.option("--missed", metavar="FILE", help="Simulated events seen at truth level only.")
@click.option("--fakes", metavar="FILE", help="Simulated events seen at reco level only.")
@click.option(
    "--generated", metavar="FILE", help="The whole simulated truth, in place of --missed."
)
@click.option(
    "--reconstructed", metavar="FILE", help="The whole simulated reco, in place of --fakes."
)
@click.option("--scale", type=float, help="Data exposure over simulated; subtracts the fakes.")
@click.option("--flow", type=click.Choice(["add", "ignore"]), help="What to do with flow bins.")
@click.option("--truth-bins", metavar="FILE", help="Edges, if RESPONSE has none.")
@click.option("--reco-bins", metavar="FILE", help="Edges, if RESPONSE has none.")
@click.option("-m", "--method", default="SmoothPrior", show_default=True, help="Or Bayes, SVD…")
@click.option("-s", "--set", "settings", metavar="NAME=VALUE", multiple=True, help="Of the method.")
@click.option("--normalise", is_flag=True, help="Divide the result by its sum.")
@click.option("--per-width", is_flag=True, help="Divide the result by the widths of its bins.")
@click.option("--scan/--no-scan", default=None, help="Bias and coverage against the strength.")
@click.option("--compare/--no-compare", default=None, help="Try every method.")
@click.option("--toys", type=click.IntRange(1), metavar="N", help="For each strength and method.")
@out_option
def command(data: str, response: str, out: Path | None, **given: Any) -> None:
    """Unfold DATA with RESPONSE, the simulated counts as reco × truth.

    Each is a table, FILE.root:NAME or FILE.npz:NAME. Refolding, closure and the bottom-line test
    are always checked. The scan and the comparison run by default when there is a report, with -o.

    \b
    pertinent unfold data.root:pt mc.root:migration --counts --generated mc.root:truth -o out
    pertinent unfold data.csv matched.csv --counts -m Bayes -s iterations=4
    """

    def chosen(*keys: str) -> dict[str, Any]:
        return {
            key: given[key] for key in keys if given[key] is not None and given[key] is not False
        }

    detector = {"matrix" if given["probabilities"] else "matched": response} | chosen(*_PARTS)
    if given["probabilities"] and "generated" in detector:
        detector["simulated"] = detector.pop("generated")
    wanted = out is not None
    unfold = {
        "method": {"kind": given["method"], **dict(map(_setting, given["settings"]))},
        "scan": (wanted and "if-any") if given["scan"] is None else given["scan"],
        "compare": wanted if given["compare"] is None else given["compare"],
    } | chosen("background", "normalise", "per_width", "toys")
    measured = {"file": data} | chosen("values", "errors", "counts", "covariance")
    execute({"data": measured, "response": detector, "unfold": unfold}, out)
