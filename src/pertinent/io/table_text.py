"""Text cut into lines and cells, at the separator that its numbers use."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pertinent.core.errors import InputError
from pertinent.io import cells
from pertinent.io.table import Table
from pertinent.io.table_layout import Line, blocks, tabulate

MOST_LINE = 2**22

_REMARK = re.compile(r"\s(?:#\s|//|!).*")
_WIDE = re.compile(r"\s{2,}|\t")
_QUOTED = re.compile(r'"([^"]*)"|(\S+)')
_WITH_UNIT = re.compile(r"\S+(?:\s[(\[][^()\[\]]*[)\]])?")
_SEPARATORS = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}


@dataclass(frozen=True)
class Dialect:
    """What the user has settled about a table's spelling; None leaves it to the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'Give decimal="." or decimal=",", not {self.decimal!r}.')
        if self.separator not in (None, *_SEPARATORS) and len(str(self.separator)) != 1:
            raise InputError(
                f'Give one character, "tab" or "space" as separator={self.separator!r}.'
            )


UNSAID = Dialect()


def parse_tables(text: str, label: str, dialect: Dialect) -> list[Table]:
    """The tables in `text`."""
    lines, _ = cut(text_lines(text, label), label, dialect)
    found = blocks(lines, dialect.header)
    return [tabulate(block, label, dialect.decimal, dialect.header) for block in found]


def text_lines(text: str, label: str) -> list[str]:
    """The lines, without the mark with which DOS ends a file."""
    lines = text.rstrip("\x1a").split("\n")
    if max(map(len, lines)) >= MOST_LINE:
        raise InputError(f"{label} has a line of over {MOST_LINE:,} characters. Use .npz for it.")
    return lines


def cut(texts: Sequence[str], label: str, dialect: Dialect) -> tuple[list[Line], str]:
    """The lines cut into cells, and the separator."""
    given = _SEPARATORS.get(dialect.separator or "", dialect.separator)
    separator = given or _separator(texts, label, dialect.decimal)
    split = _splitter(separator)
    lines = []
    pending = ""
    for number, text in enumerate(texts, 1):
        if pending or (
            separator != " " and _opens_quote(text, separator, texts[number : number + 3])
        ):
            text, pending = f"{pending} {text}".strip(), ""
            if text.count('"') % 2:
                pending = text  # a quoted cell that runs over several lines
                continue
        bare = text.strip()
        if not bare:
            continue
        mark = None if bare[0].isdigit() else cells.COMMENT.match(bare)
        if mark:
            text = bare[mark.end() :]
        elif "#" in text or "!" in text or "//" in text:
            text = text if '"' in text else _REMARK.sub("", text)
        row = split(cells.spelled_out(text) if "(" in text and not mark else text)
        if any(row):
            others = (
                _other_cuts(text)
                if mark or (separator.isspace() and not row[0][:1].isdigit())
                else ()
            )
            lines.append(Line(number, row, mark is not None, others))
    return lines, separator


def _opens_quote(text: str, separator: str, following: Sequence[str]) -> bool:
    if '"' not in text or not text.count('"') % 2:
        return False
    starts_cell = f"{separator}{text}".rpartition('"')[0].endswith(separator)
    return starts_cell and any(line.count('"') % 2 for line in following)


def _other_cuts(text: str) -> list[list[str]]:
    """A header's names may hold spaces, and a comment may not use the table's separator."""
    text = text.strip()
    commas = [name.strip() for name in text.split(",")]
    return [_WIDE.split(text), _WITH_UNIT.findall(text), commas]


def _splitter(separator: str) -> Callable[[str], list[str]]:
    def split(text: str) -> list[str]:
        if separator == "  ":
            return _WIDE.split(text.strip())
        if separator == " ":
            return [a or b for a, b in _QUOTED.findall(text)] if '"' in text else text.split()
        if '"' in text:
            row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            return [cell.strip() for cell in row]
        return [cell.strip() for cell in text.split(separator)]

    return split


def _separator(texts: Sequence[str], label: str, decimal: str | None) -> str:
    spread = (text[:2000] for text in texts[:: len(texts) // 300 + 1])
    sample = [
        _REMARK.sub("", t) for t in spread if t.strip() and not cells.COMMENT.match(t.strip())
    ]
    weights = [len(re.findall(r"\d", text)) ** 2 / len(text.strip() or " ") for text in sample]
    rows = [t for t, w in zip(sample, weights, strict=True) if 4 * w * len(sample) > sum(weights)]

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(w for t, w in zip(sample, weights, strict=True) if test(t)) > sum(weights)

    def even(separator: str) -> bool:
        return len({len(_splitter(separator)(text)) for text in rows[1:-1] or rows}) == 1

    if mostly(lambda text: ";" in _unquoted(text)):
        return ";"
    if mostly(lambda text: "|" in text):
        return "|"
    if decimal != "," and mostly(_has_parting_comma):
        return ","
    if mostly(lambda text: re.search(r'",|, ?"', _unquoted(text))):
        return ","
    if decimal != "," and mostly(lambda text: "," in _unquoted(text) and len(text.split()) == 1):
        return _comma_or_decimal(sample, rows, label, decimal)
    if mostly(lambda text: "\t" in text.strip()):
        has_spaced_numbers = any(re.search(r"\d +[-+.]?\d+\b(?<!\b\d{3})", text) for text in rows)
        if not has_spaced_numbers and (even("\t") or not mostly(lambda text: "\t\t" in text)):
            return "\t"
    # Labels may hold single spaces where columns are set apart by more.
    if mostly(lambda text: "  " in text.strip()) and even("  "):
        wide = [cell for text in rows[1:] for cell in _WIDE.split(text.strip()) if " " in cell]
        if wide and not any(
            cells.is_number(cell.split()[-1]) for cell in wide if cell[0] in "-+.0123456789"
        ):
            return "  "
    return " "


def _unquoted(text: str) -> str:
    return re.sub(r'"[^"]*"', '""', text)


def _has_parting_comma(text: str) -> bool:
    """Whether a comma beside a number cannot be part of that number."""
    words = (word for word in _unquoted(text).split() if re.search(r"[\d.],|,[-+.\d]", word))
    return any(not cells.is_number(word) for word in words) or " , " in text


def _comma_or_decimal(
    sample: Iterable[str], rows: Sequence[str], label: str, decimal: str | None
) -> str:
    """Lines such as ``1,5`` are two whole numbers or one decimal number."""
    numbers = [text.strip() for text in rows if cells.is_number(text.strip())]
    has_header = any(re.search(r"[^\W\d].*,", t) and not cells.is_number(t.strip()) for t in sample)
    if decimal or has_header or any(t.count(",") > 1 or "." in t for t in numbers):
        return ","
    if any("," not in text or re.search(r",0\d|\de", text, re.IGNORECASE) for text in numbers):
        return " "
    raise InputError(
        f"In {label}, {(numbers or rows)[0]!r} may be two numbers, or one with a decimal comma. "
        'Say which, with separator="," or decimal=",".'
    )
