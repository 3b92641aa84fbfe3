"""What the name of a column says about it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pertinent.io.table import plain, split_unit

LOW = {"low", "lo", "min", "lower", "left", "from"}
HIGH = {"high", "hi", "max", "upper", "up", "right", "to"}
MINUS, _PLUS = {"minus", "down", "dn", "-", *LOW}, {"plus", "+", *HIGH}
_ERROR = re.compile(r"[ye]?err(or)?s?|unc(ert(ainty|ainties)?)?|sd|std(dev|err)?|dy|ey|sy|±")
_KIND = re.compile(r"stat(s|istical|istics)?|syst?(s|ematics?)?|tot(al)?")
_SIGMA = {"sigma", "σ"}
PERCENT = {"%", "percent", "pct"}
RELATIVE = {"rel", "relative", "frac", "fractional"}
_SIDE_OR_FORM = PERCENT | RELATIVE | MINUS | _PLUS | _SIGMA | {"y"}
VALUES = {
    "y",
    "value",
    "values",
    "val",
    "data",
    "measured",
    "measurement",
    "xsec",
    "content",
    "observed",
}
COUNTS = {"count", "counts", "events", "entries"}
VARIANCES = {"variance", "variances", "var", "sumw2"}
CROSS_SECTIONS = {"sigma", "σ", "total", "tot"}  # which may also be errors
INDEX = re.compile(r"(global)?(bin|index|idx|i|id|no|row|point)(number|no|index|id)?|")


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """``"Q2High (GeV)"`` as q2, high and gev."""
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])", " ", name).casefold()
    spaced = re.sub(r"(?<!\w)(\w+?\d|[a-z]{1,2}|bin|edge)(low|high|min|max)\b", r"\1 \2", spaced)
    return tuple(re.findall(r"[^\W_]+|[%±]|[-+](?=\W*$)", spaced))


@lru_cache(4096)
def identifier(name: str) -> str:
    """`name` as a formula can use it."""
    bare = re.sub(r"\\(?:mathrm|text|rm|left|right)\b|[{}$\\]", "", name)
    text = re.sub(r"\W+", "_", bare).strip("_")
    return text if text.isidentifier() else ""


def axis_name(lower: str) -> str:
    """``"pT_low (GeV)"`` as ``"pT"``."""
    name = split_unit(lower)[0]
    for word in set(words(name)) & {*LOW, "bin", "edge"}:
        before = re.split(word, name, flags=re.IGNORECASE)
        name = word.join(before[:-1]) + before[-1]
    return re.sub("_+", "_", identifier(name))


def bin_names(columns: Sequence[str]) -> list[str] | None:
    """The axes of columns that go lower, upper, lower, upper, if their header names them."""
    names = [axis_name(name) for name in columns[::2]]
    return names if names and all(names) and len(set(names)) == len(names) else None


@lru_cache(4096)
def is_error(name: str) -> bool:
    found = words(split_unit(name)[0])
    if found[:1] == ("x",) or not found:
        return False
    if _ERROR.fullmatch(found[0]) or any(map(_ERROR.fullmatch, found[1:])):
        return True
    rest = set(found) - _SIDE_OR_FORM
    return bool(_KIND.fullmatch(found[0])) or (
        bool(_SIGMA & set(found)) and all(map(_KIND.fullmatch, rest))
    )


@lru_cache(4096)
def is_x_error(name: str) -> bool:
    return bool(
        re.fullmatch(r"dx|ex|sx|x(err(or)?|unc|sigma)|(err(or)?|sigma)x", "".join(words(name)))
    )


@lru_cache(4096)
def bare_words(name: str) -> tuple[str, ...]:
    """The words of a name, without its unit."""
    return words(split_unit(name)[0])


@lru_cache(4096)
def subject(error: str) -> tuple[str, ...]:
    """What a column of errors is about: ``"jes_err_up (%)"`` gives jes."""
    return tuple(w for w in bare_words(error) if w not in _SIDE_OR_FORM and not _ERROR.fullmatch(w))


@lru_cache(4096)
def differenced(name: str) -> str | None:
    """``"dT"``, ``"ΔT"`` and ``"delta_T"`` as ``"t"``, of which they may be the error."""
    match = re.fullmatch(r"(?:delta|d|δ|s)(.+)", plain(split_unit(name)[0]))
    return match[1] if match else None
