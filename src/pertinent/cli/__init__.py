"""The ``pertinent`` command. Each module here that has a `command` is one of its verbs.

Those modules import nothing heavy at the top, since ``--help`` loads them all.
"""

import pkgutil
from importlib import import_module
from typing import Any

import click

from pertinent import __version__


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            if ctx.resilient_parsing:
                return None
            from pertinent.core.errors import unknown

            ctx.fail(str(unknown("command", cmd_name, self.list_commands(ctx))))
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        from pertinent.core.errors import FitError, InputError

        try:
            return super().invoke(ctx)
        except (InputError, FitError, OSError, MemoryError) as error:
            if ctx.params["traceback"] or isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(_one_line(error)) from None


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}".strip()
    return " ".join(str(error).splitlines())


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pertinent")
@click.option("--traceback", is_flag=True, help="Show where in the code an error arose.")
def main(traceback: bool) -> None:
    """Unfold, fit, diagnose and validate measurements with correlated uncertainties.

    To start: pertinent example demo demo && pertinent run demo/analysis.toml
    """
