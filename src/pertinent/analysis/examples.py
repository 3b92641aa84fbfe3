"""The examples that come with the package: one folder each.

A folder holds analysis files and whatever they need. If it has ``generate.py``, that script's
``generate(folder)`` makes the input data. A comment that mentions ``--data`` marks an example whose
data the user supplies.
"""

import runpy
import shutil
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pertinent
from pertinent.core.errors import InputError, listed, unknown

_GENERATOR = "generate.py"


@dataclass(frozen=True)
class Example:
    """One folder of examples."""

    folder: Path

    @property
    def name(self) -> str:
        """What the user calls it."""
        return self.folder.name

    @property
    def analyses(self) -> list[Path]:
        """Its analysis files, the main one first."""
        return sorted(self.folder.glob("*.toml"), key=lambda f: (f.stem != "analysis", f.name))

    @property
    def _text(self) -> str:
        return (self.analyses or sorted(self.folder.glob("*.py")))[0].read_text(encoding="utf-8")

    @property
    def title(self) -> str:
        """The title of its analysis, or the first line of its script."""
        if self.analyses:
            return str(tomllib.loads(self._text).get("title", self.name))
        return self._text.splitlines()[0].strip('"#. ')

    @property
    def needs_data(self) -> bool:
        """Whether it reads published data that the user has to fetch."""
        return "--data" in self._text


def catalogue() -> dict[str, Example]:
    """The examples by name."""
    package = Path(pertinent.__file__).parent
    # A wheel has them inside the package, and a checkout at its top.
    home = (
        package / "examples" if (package / "examples").is_dir() else package.parents[1] / "examples"
    )
    folders = [f for f in sorted(home.iterdir()) if any(f.glob("*.toml")) or any(f.glob("*.py"))]
    return {folder.name: Example(folder) for folder in folders}


def write(name: str, folder: Path) -> Example:
    """Put an example and its generated data into `folder`. No file that differs is replaced."""
    known = catalogue()
    if name not in known:
        raise unknown("example", name, known)
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, name)
        shutil.copytree(
            known[name].folder, made, ignore=shutil.ignore_patterns("__pycache__", "out")
        )
        if (made / _GENERATOR).exists():
            runpy.run_path(str(made / _GENERATOR))["generate"](made)
        files = {folder / f.relative_to(made): f for f in made.rglob("*") if f.is_file()}
        edited = [t for t, f in files.items() if t.exists() and t.read_bytes() != f.read_bytes()]
        if edited:
            raise InputError(f"That would replace {listed(edited)}. Choose another folder.")
        for target, file in files.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    return known[name]
