"""The two exceptions, and the wording that messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The input cannot be used. The message names the file, bin or key, and the remedy."""


class FitError(RuntimeError):
    """A fit found no answer. The message says why, and what to change."""


def listed(items: Iterable[object], most: int = 12) -> str:
    """Items as running text: ``a, b and c``. A long list is cut short."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest valid spelling."""
    names = list(known)
    by_lower = {option.lower(): option for option in names}
    near = get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower[near[0]]!r}?" if near else ""
    choices = f"Choose from {listed(map(repr, names), 30)}." if names else "There are none."
    return InputError(f"Unknown {kind} {name!r}.{hint} {choices}")
