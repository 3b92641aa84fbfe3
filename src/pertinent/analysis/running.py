"""Run an analysis, and write its results and its report."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pertinent.analysis.context import CHECKPOINTS, Context, Settings
from pertinent.analysis.document import Document
from pertinent.core.errors import InputError


@dataclass(frozen=True)
class Run:
    """The results by name, and the files that were written."""

    results: dict[str, Any]
    written: list[Path]


def run(document: Document, settings: Settings, *, report: bool = True) -> Run:
    """Run every step. With an output folder, write ``result.json`` and ``report.html`` there."""
    out = settings.out
    if out is not None:
        _check_writable(out)
    context = Context(document, settings)
    for name in document.entries:
        context.result(name)
    results = _in_order(context)
    if out is not None:
        from pertinent.io import write
        from pertinent.report.provenance import provenance

        heading = document.heading
        origin = provenance(
            title=heading.title,
            description=heading.description,
            seed=context.master_seed,
            inputs=context.inputs,
            analysis=document.text,
        )
        whole = {**results, "provenance": origin}
        write(whole, context.output("result.json"))
        shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)  # result.json now has it all
        if report:
            from pertinent.report.page import report as write_report

            if settings.progress is not None:
                settings.progress("report", 0, None)
            write_report(whole, context.output("report.html"))
    return Run(results, context.written)


def _check_writable(out: Path) -> None:
    """Refuse now what would otherwise fail after all the work."""
    there = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not there.is_dir():
        raise InputError(f"{there} is a file. Give a folder for the output.")
    if not os.access(there, os.W_OK):
        raise InputError(f"You may not write in {there}. Give another output folder, with -o.")


def _in_order(context: Context) -> dict[str, Any]:
    """Each step's own result, followed by those that it kept besides."""
    steps = context.document.entries
    ordered = {}
    for step in (name for name in context.results if name in steps):
        for name in (step, *context.results):
            if name == step or (name not in steps and name.startswith(f"{step}.")):
                ordered[name] = context.results[name]
    return {name: result for name, result in ordered.items() if result is not None}
