"""Numbers as people type them into the cells of a table."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError

_DIGITS = r"(?:\d{1,3}(?:[.,'’ \xa0\u202f]\d{3})+(?:[.,]\d+)?|\d+(?:\.\d*|,\d+)?|[.,]\d+)"
# Fortran drops the E from an exponent of three digits, and ENDF from all.
_BARE_EXPONENT = r"\d?\.\d{3,}(?:\+\d{1,3}|-\d{3})|\d\.\d{5,}-\d\d?"
_NUMBER = (
    rf"[-+−]?(?:{_BARE_EXPONENT}|{_DIGITS}(?:[edq][-+−]?\d+| ?[x×*] ?10\^[-+−]?\d+)?"
    r"|inf(?:inity)?|∞)"
)
NUMBER = re.compile(rf"{_NUMBER}\s?%?", re.IGNORECASE)
PAIR = re.compile(rf"({_NUMBER})\s*(±|\+/?-|-|–|to)\s*({_NUMBER}\s?%?)", re.IGNORECASE)
MISSING = re.compile(r"|[-–—?.]+|nan?|n/a|n\.a\.|null|none|#[a-z/0]+[!?]?", re.IGNORECASE)
SHEET_ERROR = r"#(?:N/A|DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)"
COMMENT = re.compile(rf'"?(?!{SHEET_ERROR})(?:#|//|%|!)[#%!/\s]*')
_CONCISE = re.compile(r"(?<![\w.])(\d++\.(\d++))\((\d{1,9})\)([eE][-+]?\d{1,3})?")
_WORDY = re.compile(r"[^\W\d_]{3}|^(?![-+−.,\d])(?!.*[.,]\d)")
_GROUPED = {
    mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?:\{other}\d+)?\s?%?")
    for mark, other in (",.", ".,")
}
_SPELLINGS = str.maketrans(
    {"−": "-", "∞": "inf", "d": "e", "q": "e"} | dict.fromkeys("'’ \xa0\u202f%")
)


def is_number(cell: str) -> bool:
    """Whether `cell` is a number, a range, or a value with its error."""
    return bool(NUMBER.fullmatch(cell) or PAIR.fullmatch(cell))


def spelled_out(text: str) -> str:
    """Errors in the last digits, as in ``2.50(12)``, written as ``2.50±12e-2``."""

    def pair(match: re.Match[str]) -> str:
        value, decimals, error, exponent = match.groups("")
        return f"{value}{exponent}±{error}e{int(exponent[1:] or 0) - len(decimals)}"

    return _CONCISE.sub(pair, text)


def is_word(cell: str) -> bool:
    """Whether `cell` is text on purpose, rather than a number, a gap or a slip of the finger."""
    return bool(_WORDY.search(cell)) and not MISSING.fullmatch(cell) and not is_number(cell)


def decimal_mark(cells: Iterable[str], where: str) -> str:
    """The decimal mark that the numbers among `cells` use; the other mark groups thousands."""
    sure: dict[str, str] = {}
    open_to_doubt: dict[str, str] = {}
    for cell in cells:
        pair = None if NUMBER.fullmatch(cell) else PAIR.fullmatch(cell)
        for part in pair.group(1, 3) if pair else (cell,):
            marks = [mark for mark in ".," if mark in part]
            if not marks or not NUMBER.fullmatch(part):
                continue
            last = max(marks, key=part.rfind)
            if part.count(last) > 1:
                sure.setdefault(".,".replace(last, ""), part)
            elif len(marks) == 1 and _GROUPED[last].fullmatch(part):
                open_to_doubt.setdefault(last, part)
            else:
                sure.setdefault(last, part)
    if len(sure) > 1:
        raise InputError(
            f"{where} has both decimal points ({sure['.']}) and decimal commas ({sure[',']}). "
            "Use one kind throughout."
        )
    if not sure and "," in open_to_doubt:
        raise InputError(
            f"In {where}, the comma of {open_to_doubt[',']} may be a decimal mark or may group "
            'thousands. Say which, with decimal="," or decimal=".".'
        )
    return next(iter(sure), ".")


def to_number(cell: str, decimal: str) -> float:
    """The number in `cell`, or NaN."""
    if not NUMBER.fullmatch(cell):
        return np.nan
    grouping = "," if decimal == "." else "."
    if grouping in cell and not _GROUPED[grouping].fullmatch(cell):
        return np.nan
    text = cell.lower().replace(grouping, "").replace(",", ".").translate(_SPELLINGS)
    try:
        return float(text)
    except ValueError:
        return float(re.sub(r"[x×*]10\^|(?<=\d)(?=[-+])", "e", text))


def to_numbers(cells: Sequence[str], decimal: str) -> Array:
    """The number in each cell, with NaN where there is none."""
    if decimal == "." and "_" not in "".join(cells):
        try:
            return np.array(cells, dtype=float)
        except ValueError:
            pass
    return np.array([to_number(cell, decimal) for cell in cells], dtype=float)
