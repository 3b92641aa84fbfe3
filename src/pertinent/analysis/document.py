"""The analysis file, read and checked before anything runs."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import NonNegativeInt

from pertinent.analysis.frame import Spec, Step, keys, kinds, located, spec_class, validated
from pertinent.core.errors import InputError, unknown

MOST_BYTES = 10_000_000
MOST_STEPS = 1000


class Heading(Spec):
    """The keys that stand above the first table."""

    title: str | None = None
    description: str | None = None
    seed: NonNegativeInt = 0
    data_folder: str | None = None


class Entry(NamedTuple):
    """A step, with the kind of table that it came from and the way errors refer to it."""

    kind: str
    label: str
    step: Step


@dataclass(frozen=True)
class Document:
    """The steps by name, in the order in which they run, and the text that they came from."""

    heading: Heading
    entries: Mapping[str, Entry]
    text: str | None = None


def load(path: Path) -> Document:
    """Read an analysis file."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"It is over {MOST_BYTES:,} bytes. Keep the numbers in data files.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return parse(tomllib.loads(text), text)
    except UnicodeDecodeError:
        raise InputError("It is not UTF-8 text. Give a TOML file, saved as UTF-8.") from None
    except RecursionError:
        raise InputError("Its lists or tables are nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"It is not valid TOML: {error}.{_advice(str(error), text)}") from None


def _advice(complaint: str, text: str) -> str:
    """The offending line, with invisible characters spelt out, and the usual remedy."""
    remedies = {
        "twice": "For several steps of one kind, write each with double brackets, as [[fit]].",
        "Invalid value": "Put text in quotes, and write true, false and 0.5 just so.",
        "Unescaped": "Write a path with / or put it in single quotes.",
        "hex value": "Write a path with / or put it in single quotes.",
        "overwrite": "A key is given twice.",
    }
    place = re.search(r"at line (\d+)", complaint)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    quoted = f" The line is {line[:80]!r}." if line else ""
    return quoted + next(
        (f" {remedy}" for sign, remedy in remedies.items() if sign in complaint), ""
    )


def parse(content: Mapping[str, Any], text: str | None = None) -> Document:
    """Check the tables of an analysis, and name its steps.

    Without the `text` of a file the tables come from a command's options, and errors name none.
    """
    plain, tables = keys(Heading), kinds("steps")
    for key in content:
        if key not in plain and key not in tables:
            raise unknown("table or key", key, [*tables, *plain])
    heading = validated(Heading, {key: content[key] for key in plain if key in content})
    entries: dict[str, Entry] = {}
    for kind in (key for key in content if key in tables):
        several = isinstance(content[kind], list)
        for number, table in enumerate(content[kind] if several else [content[kind]], 1):
            if not isinstance(table, dict):
                raise InputError(f"{kind} is a table: write [{kind}], and its keys below that.")
            name = table.get("name", kind if number == 1 else f"{kind}_{number}")
            label = f"[[{kind}]] {name!r}" if several else f"[{kind}]"
            with located(label):
                spec = spec_class("steps", kind, Step)
                for stray in table.keys() & {*plain} - {*keys(spec)}:
                    raise InputError(f"The key {stray!r} belongs above the first table.")
                step = validated(spec, table)
                if not name.strip():
                    raise InputError("The name is empty. Give one, or leave the key out.")
                if name in entries or name == "provenance":
                    raise InputError(f"The name {name!r} is taken. Give this step another name.")
            entries[name] = Entry(kind, "" if text is None else label, step)
            if len(entries) > MOST_STEPS:
                raise InputError(f"It has over {MOST_STEPS} steps. Split it, or loop in Python.")
    if not entries:
        raise InputError("It has no steps. `pertinent example` writes files to start from.")
    return Document(heading, dict(sorted(entries.items(), key=lambda e: e[1].step.stage)), text)
