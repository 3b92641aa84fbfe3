"""What the verbs have in common: running an analysis, with progress and a summary."""

import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pertinent.analysis.document import Document
    from pertinent.analysis.running import Run

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}
_MOST_ROWS = 14
_QUIET_SECONDS = 0.5
_LOG_SECONDS = 5.0

out_option = click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write result.json and report.html into this folder.",
)


class Fraction(click.ParamType[float]):
    """``0.05`` or ``5%``."""

    name = "fraction"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        number = click.FLOAT.convert(value.removesuffix("%"), param, ctx)
        fraction: float = number / 100 if value.endswith("%") else number
        if not 0 <= fraction <= 1:
            self.fail(f"write a fraction up to 1, such as 0.05 or 5%, not {value!r}.", param, ctx)
        return fraction


def execute(
    analysis: "Document | Mapping[str, Any]",
    out: Path | None,
    *,
    report: bool = True,
    quiet: bool = False,
    **settings: Any,
) -> "Run":
    """Run an analysis, or the tables of one, and print its summary. See `Settings` for the rest."""
    from pertinent.analysis.context import Settings
    from pertinent.analysis.document import parse
    from pertinent.analysis.running import run
    from pertinent.core.errors import InputError

    document = parse(analysis) if isinstance(analysis, Mapping) else analysis
    with _progress() as progress:
        chosen = Settings(out=out, progress=None if quiet else progress, **settings)
        try:
            done = run(document, chosen, report=report)
        except InputError as error:
            error.args = (_in_options(str(error)),)
            raise
    if not quiet:
        inputs = {n for n, e in document.entries.items() if e.kind in ("data", "response")}
        show(done.results, brief=inputs if len(inputs) < len(done.results) else set())
        if done.written:
            click.echo(f"\nWrote {', '.join(map(str, done.written))}")
        if out is not None and not report and (out / "report.html").exists():
            click.echo(f"{out / 'report.html'} is from an earlier run.")
    return done


def show(results: Mapping[str, Any], brief: set[str] | None = None) -> None:
    """Print each result in short, then every finding once. Of the `brief` ones, only a title."""
    from dataclasses import replace

    from pertinent.core.measurement import Measurement
    from pertinent.report.summaries import findings_of, summary_of

    fitted = any(type(result).__name__ == "Fit" for result in results.values())
    for name, result in results.items():
        if fitted and name.endswith(".checks"):  # on the way to a fit, only their findings matter
            continue
        summary = replace(summary_of(result), findings=())
        if name in (brief or ()):
            summary = replace(summary, lines=(), rows=())
        elif fitted and isinstance(result, Measurement) and len(summary.rows) > _MOST_ROWS:
            summary = replace(summary, rows=())
        click.echo(f"{click.style(name, bold=True)}: {summary.text()}")
    findings = findings_of(results)
    if findings:
        click.echo()
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 10_000
    for name, finding in findings:
        line = f"{finding.severity} [{finding.code}] in {name}: {_in_options(finding.message)}"
        text = textwrap.fill(line, width, subsequent_indent="  ").removeprefix(finding.severity)
        click.echo(click.style(finding.severity, fg=_COLOURS[finding.severity], bold=True) + text)


def _in_options(message: str) -> str:
    """Remedies name the keys of an analysis file. Name the running verb's options instead."""
    context = click.get_current_context(silent=True)
    options = {param.name: param.opts[-1] for param in context.command.params} if context else {}
    if "counts" not in options:
        return message
    columns = ", ".join(options[key] for key in ("x", "values", "errors") if key in options)
    message = re.sub(r"the keys values, errors, (and x or|x and) bins", columns, message)
    message = message.replace("errors, covariance or sources", "--errors or --covariance")
    message = re.sub(r"`(\w+)`", lambda key: options.get(key[1], key[0]), message)
    return message.replace("counts = true", "--counts").replace("--counts as true", "--counts")


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar on a terminal, or a line now and then in a log. Quick work shows neither."""
    last = time.monotonic()
    bar: Any = None
    task: Any = None

    def update(name: str, done: int, total: int | None) -> None:
        nonlocal last, bar, task
        waited = time.monotonic() - last
        if not sys.stderr.isatty():
            if waited > _LOG_SECONDS and total:
                click.echo(f"{name}: {done:,} of {total:,}", err=True)
                last = time.monotonic()
            return
        if bar is None and waited > _QUIET_SECONDS:
            bar = stack.enter_context(_bar())
        if bar is not None:
            if task is not None and total is None:
                bar.remove_task(task)
            if task is None or total is None:
                task = bar.add_task(name, total=total)
            bar.update(task, completed=done, total=total)

    with ExitStack() as stack:
        yield update


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    )
