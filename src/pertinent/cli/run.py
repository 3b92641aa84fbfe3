"""``pertinent run``."""

from pathlib import Path
from typing import Any

import click

from pertinent.cli._shared import execute


@click.command(short_help="Run an analysis file, and write its results and report.")
@click.argument("analysis", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The output folder.  [default: out, beside the analysis file]",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder in which to look for the input files first.",
)
@click.option("--seed", type=click.IntRange(0), help="Replaces the file's seed.")
@click.option("-j", "--jobs", type=click.IntRange(1), default=1, help="Processes for ensembles.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler for ensembles.")
@click.option("--report/--no-report", default=True, help="Whether to write report.html.")
@click.option("-q", "--quiet", is_flag=True, help="Print only errors.")
@click.option("--strict", is_flag=True, help="Exit with status 3 on any warning or error finding.")
def command(analysis: Path, out: Path | None, strict: bool, **settings: Any) -> None:
    """Run the steps of ANALYSIS, a TOML file or a folder that holds analysis.toml.

    Prints a summary, and writes result.json and report.html.
    """
    from pertinent.analysis.document import load
    from pertinent.core.errors import FitError, InputError
    from pertinent.report.summaries import findings_of

    path = analysis / "analysis.toml" if analysis.is_dir() else analysis
    try:
        done = execute(load(path), out or path.parent / "out", folder=path.parent, **settings)
    except (InputError, FitError) as error:
        error.args = (f"{path}: {error}",)
        raise
    if strict and any(finding.severity != "info" for _, finding in findings_of(done.results)):
        raise SystemExit(3)
