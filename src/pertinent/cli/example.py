"""``pertinent example``."""

from pathlib import Path

import click


@click.command(short_help="Write a runnable example, or list them.")
@click.argument("name", required=False)
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
def command(name: str | None, folder: Path | None) -> None:
    """Write the example NAME into DIR (by default ./NAME). Without a name, list the examples."""
    import shlex

    from pertinent.analysis import examples

    if name is None:
        known = examples.catalogue()
        for example in known.values():
            needs = "  (needs --data)" if example.needs_data else ""
            click.echo(f"{example.name:{max(map(len, known))}}  {example.title}{needs}")
        return
    folder = folder or Path(name)
    example = examples.write(name, folder)
    click.echo(f"Wrote {example.title!r} to {folder}. Run it with:")
    data = " --data DIR" if example.needs_data else ""
    for file in example.analyses:
        click.echo(f"  pertinent run {shlex.quote(str(folder / file.name))}{data}")
    if not example.analyses:
        for script in sorted(example.folder.glob("*.py")):
            click.echo(f"  python {shlex.quote(str(folder / script.name))}")
    if example.needs_data:
        click.echo("The top of the analysis file says what DIR must hold.")
