"""Opening files within our limits, and writing them so that nothing is ever half there."""

import json
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from pertinent.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MOST_BYTES = 2**31
MOST_ARCHIVE_MEMBERS = 20_000


def checked(path: Path, most: int | None = MOST_BYTES) -> Path:
    """`path`, if it is a file that holds something and has at most `most` bytes."""
    try:
        status = path.stat()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is not a file. Check the name and the folder.")
    size = status.st_size
    if not size:
        raise InputError(f"{path} is empty. Copy or export it again.")
    if most is not None:
        within(size, most, str(path))
    return path


def within(size: int, most: int, what: str) -> None:
    """Refuse `what` if its `size` in bytes is above `most`."""
    if size > most:
        raise InputError(
            f"{what} takes {size / 2**20:,.0f} MiB, and the limit is {most / 2**20:,.0f} MiB. "
            "Keep only the part that you need."
        )


def within_archive(sizes: list[int], path: Path) -> None:
    """Refuse an archive whose members, of `sizes` bytes, are too many or too large."""
    if len(sizes) > MOST_ARCHIVE_MEMBERS:
        raise InputError(
            f"{path} has more than {MOST_ARCHIVE_MEMBERS:,} members. Pack only what you need."
        )
    within(sum(sizes), MOST_BYTES, f"Unpacked, {path}")


def decoded(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32 as text. Other encodings spoil accents only, never numbers."""
    return data.decode(json.detect_encoding(data), errors="replace")


def read_text(path: Path) -> str:
    """The text of a file, with lines that end in ``\\n``."""
    with reading(path, "text"):
        text = decoded(checked(path).read_bytes())
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def reading(what: object, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError:
        raise InputError(f"You have no permission to read {what}.") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(
            f"{what} is cut short, damaged, or not {kind} ({cause}). Copy or export it again."
        ) from error


@contextmanager
def about(what: object) -> Iterator[None]:
    """Put `what` before the message of an error that does not name it."""
    try:
        yield
    except InputError as error:
        if str(what) not in str(error):
            error.args = (f"{what}: {error}",)
        raise


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path at which to make a file or folder, which then takes the place of `path`.

    If anything fails, what was at `path` stays as it was.
    """
    target = Path(path).resolve()
    token = secrets.token_hex(6)
    # The scratch name keeps the ending, from which libraries tell the format.
    made, old = (target.with_name(f".{token}.{use}.{target.name[-60:]}") for use in ("new", "old"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield made
        if made.is_dir() and target.is_dir():
            target.rename(old)
        elif target.is_file():
            shutil.copymode(target, made)
        try:
            made.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose another place."
        ) from None
    finally:
        with suppress(OSError):
            made.unlink()
        for folder in (made, old) if target.exists() else (made,):
            shutil.rmtree(folder, ignore_errors=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
