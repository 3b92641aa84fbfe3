"""``pertinent dose``."""

from pathlib import Path
from typing import Any

import click

from pertinent.cli._shared import Fraction, execute, out_option


@click.command(short_help="Get a neutron spectrum and its dose from sphere readings.")
@click.argument("readings")
@click.argument("response")
@click.option("--relative-error", type=Fraction(), help="Of each reading and its response: 3%.")
@click.option("--calibration", type=Fraction(), help="The error that all spheres share: 4%.")
@click.option("--counts/--no-counts", default=None, help="Poisson errors; by default as headed.")
@click.option("--times", type=float, metavar="SECONDS", help="How long every sphere counted.")
@click.option("--per", metavar="UNIT", help="The readings are rates, per s, min or h.")
@click.option("--dose-unit", metavar="UNIT", help="Such as uSv/h or mrem/h; by default pSv.")
@click.option("--energy-unit", metavar="UNIT", help="Of RESPONSE, if its header names none.")
@click.option("--exclude", metavar="SPHERE", multiple=True, help="Leave a sphere out.")
@click.option("--labels", metavar="COLUMN", multiple=True, help="It only describes a field.")
@click.option("--high-energy", is_flag=True, help="The field reaches above 20 MeV.")
@click.option("--max-energy", type=float, metavar="MEV", help="Where the field is known to end.")
@click.option("-m", "--method", help="SSR, MLEM, GRAVEL or MAXED; by default LearnedPrior.")
@out_option
def command(out: Path | None, **given: Any) -> None:
    """Unfold the Bonner sphere READINGS with RESPONSE, and give fluence and doses.

    READINGS has a row for each sphere, or for each field. RESPONSE has a column of energies, and
    one for each sphere, in cm².

    \b
    pertinent dose readings.csv response.csv --relative-error 3% --dose-unit uSv/h -o out
    """
    execute({"dose": {key: value for key, value in given.items() if value is not None}}, out)
