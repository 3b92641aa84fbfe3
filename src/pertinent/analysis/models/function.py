"""``kind = "function"``: a Python function from a file of the user's."""

import runpy
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pertinent.analysis.context import Context
from pertinent.analysis.frame import ModelSpec, Spec
from pertinent.core.errors import InputError, unknown
from pertinent.core.measurement import Measurement


class FunctionKeys(Spec):
    """The function `name` in `file`; or, with `arguments`, the one that calling it returns.

    `files` are further arguments of that call, each the path of an input file.
    """

    file: str
    name: str
    arguments: dict[str, Any] | None = None
    files: dict[str, str] | None = None

    def function(self, context: Context) -> Callable[..., Any]:
        """Run the file, and give the function."""
        path = context.path(self.file)
        context.scripts.add(str(path))
        found = _definitions(path)
        if not callable(found.get(self.name)):
            own = [n for n, f in found.items() if getattr(f, "__module__", None) == path.stem]
            raise InputError(f"{self.file}: {unknown('function', self.name, own)}")
        function: Callable[..., Any] = found[self.name]
        if self.arguments is None and self.files is None:
            return function
        paths = {key: context.path(name) for key, name in (self.files or {}).items()}
        made: Callable[..., Any] = context.call(function, self.arguments or {}, **paths)
        return made


class FunctionTable(ModelSpec, FunctionKeys):
    """A function ``f(x, a, b)`` as the model."""

    def build(self, context: Context, data: Measurement) -> Callable[..., Any]:
        return self.function(context)


def _definitions(path: Path) -> dict[str, Any]:
    # As when Python runs a script, the modules beside it can be imported.
    sys.path.insert(0, str(path.parent))
    try:
        return runpy.run_path(str(path), run_name=path.stem)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    finally:
        with suppress(ValueError):
            sys.path.remove(str(path.parent))
