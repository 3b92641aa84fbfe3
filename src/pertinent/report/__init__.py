"""``report(results, path, *, title=None)`` writes one self-contained HTML page.

`results` is one result, a list of them, or a dict by name such as `pertinent.read` returns.
"""

import sys
from types import ModuleType
from typing import Any


# Importing a subpackage binds its name in the parent, so `pertinent.report` has to be both the
# package and the function.
class _Callable(ModuleType):
    def __call__(self, results: Any, path: Any, *, title: str | None = None) -> None:
        from pertinent.report.page import report

        report(results, path, title=title)


sys.modules[__name__].__class__ = _Callable
