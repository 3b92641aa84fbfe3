"""``pertinent check``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pertinent.io.document import Document

_MOST_LISTED = 60


@click.command(short_help="List what a file holds, and audit the measurement in it.")
@click.argument("file")
@click.argument("keys", nargs=-1, metavar="[KEY=VALUE]...")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="For an analysis file: a folder in which to look for the input files first.",
)
@click.option("--all", "everything", is_flag=True, help="List every item, however many.")
@click.option("--strict", is_flag=True, help="Exit with status 3 on a warning too.")
def command(
    file: str, keys: tuple[str, ...], data: Path | None, everything: bool, strict: bool
) -> None:
    """List what FILE holds, and audit its measurement for the traps of a data release.

    FILE is a table, a ROOT, .npz, SAMMY or JSON file, a HEPData submission, or an analysis file,
    whose [data] tables are audited. FILE:NAME picks one item, and the keys are those of [data]:

    \b
      pertinent check release.root:xsec covariance=cov smearing=Ac scale=1e-38

    The exit status is 1 if the input cannot be read, and 3 if the audit finds an error.
    """
    from pertinent.checks.audit import audit
    from pertinent.cli._shared import show
    from pertinent.core.measurement import Measurement

    if file.lower().endswith(".toml") and not keys:
        found = _analysed(Path(file), data)
    else:
        found = _read(file, dict(map(_key, keys)), everything)
    audited = {
        name: thing.changed(findings=audit(thing))
        for name, thing in found.items()
        if isinstance(thing, Measurement)
    }
    show(audited, brief=set())
    severities = {finding.severity for each in audited.values() for finding in each.findings}
    if audited and not severities - {"info"}:
        click.echo("\nThe audit found nothing wrong.")
    if "error" in severities or (strict and "warning" in severities):
        raise SystemExit(3)


def _key(text: str) -> tuple[str, Any]:
    """A value is TOML if it can be, and otherwise text. Columns by number stay text."""
    import tomllib

    key, equals, value = text.partition("=")
    if not equals:
        raise click.UsageError(f"Give {text!r} as KEY=VALUE, as in covariance=cov.csv.")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key, value
    is_text = not isinstance(parsed, bool | float | str | list | dict) and "scale" not in key
    return key, value if is_text else parsed


def _analysed(path: Path, data: Path | None) -> dict[str, Any]:
    from pertinent.analysis.context import Context, Settings
    from pertinent.analysis.document import load
    from pertinent.analysis.frame import located

    with located(str(path)):
        document = load(path)
        context = Context(document, Settings(folder=path.parent, data=data))
        click.echo(
            f"{path} is a valid analysis file, with the steps {', '.join(document.entries)}."
        )
        return {
            n: context.result(n) for n, entry in document.entries.items() if entry.kind == "data"
        }


def _read(file: str, keys: dict[str, Any], everything: bool) -> dict[str, Any]:
    from pertinent.io.document import Unsettled
    from pertinent.io.files import Files
    from pertinent.io.reading import read_from
    from pertinent.io.stored_file import StoredFile

    spelling: dict[str, Any] = {key: keys.get(key) for key in ("separator", "decimal", "header")}
    with Files(**spelling) as files:
        document, name = files.locate(file)
        if name is not None and not keys and (inside := document.folder(name)) is not None:
            _list(document, inside, everything)
            return {}
        if name is not None or set(keys) - set(spelling):
            return {name or document.path.name: read_from(files, file, keys)}
        _list(document, document.contents(), everything)
        if isinstance(document, StoredFile):
            content = document.content
            return content if isinstance(content, dict) else {document.path.name: content}
        if document.has("throw_1"):
            click.echo("\nThese are NUISANCE throws, which pertinent.read gives as Universes.")
            return {}
        click.echo()
        try:
            return {document.path.name: read_from(files, file, keys)}
        except Unsettled as error:
            document.verify()
            click.echo(f"Not audited, since it does not make one measurement by itself. {error}")
            return {}


def _list(document: "Document", items: dict[str, str], everything: bool) -> None:
    contents = list(items.items())
    shown = contents if everything else contents[:_MOST_LISTED]
    width = min(max(len(name) for name, _ in shown), 56) if shown else 0
    click.echo(f"{click.style(str(document.path), bold=True)} holds:")
    for name, about in shown:
        line = f"  {name:{width}}  {about if len(about) < 90 else about[:89] + '…'}"
        click.echo("".join(c if c.isprintable() else " " for c in line).rstrip())
    if len(shown) < len(contents):
        click.echo(f"  … and {len(contents) - len(shown)} more, which --all shows")
