"""Regular tables, whose first lines tell the layout and whose numbers NumPy reads."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.io import cells
from pertinent.io.table import Column, Table
from pertinent.io.table_layout import Line, block_decimal, blocks, header_and_heading, tabulate
from pertinent.io.table_text import UNSAID, Dialect, cut, text_lines

_HEAD = 2**13
_PIECE = 2**16
_PLAIN_ROW = re.compile(
    r"^ *+[-+]?\.?\d[-+.\deE]*+ *+([,;|\t]?)[-+.\deE ,;|\t]*+$", re.MULTILINE | re.ASCII
)
_DIGIT = re.compile(r"\d")
_SHEET_ERROR = re.compile(cells.SHEET_ERROR)


def plain_table(text: str, label: str, dialect: Dialect) -> Table | None:
    """Numbers as programs print them, under lines that hold none; None for any other table."""
    first = _PLAIN_ROW.search(text, 0, text.find("\n", _HEAD) % (len(text) + 1))
    if first is None or dialect != UNSAID:
        return None
    separator = first[1] or " "
    if separator == "," and "." not in first[0] and first[0].count(",") == 1:
        return None  # 1,5 may be one number
    start = first.start()
    skipped = text.count("\n", 0, start)
    above = cut(text[: start - 1].split("\n"), label, Dialect(separator))[0] if start else []
    if holds_numbers(above):
        return None
    array = _loaded(text, start, separator, float)
    if array is None or (len(text) < _PIECE and np.count_nonzero(np.isnan(array))):
        return None  # the slow way can quote the cell that is missing
    table = headed(array, above, label, _line_numbers(text, skipped, len(array)))
    lacks_last_column = above and not table.named and first[0].rstrip(" ").endswith(separator)
    return None if lacks_last_column else table


def holds_numbers(lines: Sequence[Line]) -> bool:
    """Whether any of these lines might be a row, rather than a title or a header."""
    texts = (cell for line in lines if not line.comment for cell in line.cells)
    return any(not cell.isalpha() and cells.is_number(cell) for cell in texts)


def headed(array: Array, above: Sequence[Line], label: str, lines: Sequence[int] | None) -> Table:
    """The table of these numbers, named by the lines above them."""
    names, heading = header_and_heading(above, array.shape[1])
    columns = [Column(name, part) for name, part in zip(names, array.T, strict=True)]
    return Table(label, columns, heading, lines)


def long_table(text: str, label: str, dialect: Dialect) -> Table | None:
    """A long table in any spelling; None if the rest is not like its first lines."""
    end = _HEAD
    for _ in range(8):
        if not (end := text.find("\n", end) + 1):
            return None
    try:
        texts = text_lines(text[:end], label)
        lines, separator = cut(texts, label, dialect)
        (block,) = blocks(lines, dialect.header)
        decimal = dialect.decimal or block_decimal(block, label)
        head = tabulate(block, label, decimal, dialect.header)
    except ValueError:
        return None
    numeric = [column.numeric for column in head.columns]
    if head.ragged or head.notes or any(c.percent for c in head.columns) or separator == "  ":
        return None
    skipped = block.rows[0].number - 1
    start = sum(map(len, texts[:skipped])) + skipped
    if decimal == ",":
        if not all(numeric) or separator == "," or "." in text[start:]:
            return None
        text = text.replace(",", ".")
    if all(numeric) and any("d" in cell.lower() for cell in block.rows[0].cells):
        text = text.replace("d", "e").replace("D", "E")
    kinds = [(str(i), float if number else object) for i, number in enumerate(numeric)]
    array = _loaded(text, start, separator, float if all(numeric) else kinds)
    if array is None or (all(numeric) and array.shape[1] != len(kinds)):
        return None
    parts = array.T if all(numeric) else [array[name] for name, _ in kinds]
    columns = [
        Column(column.name, part)
        if column.numeric
        else Column(column.name, np.full(len(part), np.nan), [cell.strip() for cell in part])
        for column, part in zip(head.columns, parts, strict=True)
    ]
    return replace(head, columns=columns, lines=_line_numbers(text, skipped, len(array)))


def _loaded(text: str, start: int, separator: str, kinds: Any) -> Any:
    # A row that starts with #N/A is no comment, and in a label # is only a character.
    has_comments = kinds is float and text.find("#", start) >= 0
    if has_comments and _SHEET_ERROR.search(text, start):
        return None
    try:
        return np.loadtxt(
            chain.from_iterable(_pieces(text, start, separator)),
            dtype=kinds,
            delimiter=None if separator == " " else separator,
            comments="#" if has_comments else None,
            quotechar='"',
            ndmin=2 if kinds is float else 1,
        )
    except ValueError:
        return None


def _pieces(text: str, start: int, separator: str) -> Iterator[list[str]]:
    """The lines, some at a time, since all at once take several times the memory of the text."""
    stop = _end_of_rows(text, start, separator)
    trailing = text.endswith(separator, start, text.find("\n", start) % (len(text) + 1))
    while start < stop:
        end = min(text.find("\n", start + _PIECE) % (len(text) + 1), stop)
        piece = text[start:end]
        lines = piece.split("\n")
        if separator != " " and (trailing or f"\n{separator}" in piece):
            filled = (line for line in lines if line.strip(f"{separator} "))
            lines = [line.removesuffix(separator) if trailing else line for line in filled]
        yield lines
        start = end + 1


def _end_of_rows(text: str, start: int, separator: str) -> int:
    """Where the blank lines and the words at the foot of a table begin."""
    stop = len(text)
    while (before := text.rfind("\n", start, stop)) >= 0:
        line = text[before + 1 : stop].strip(f"{separator} ")
        if line and (_DIGIT.search(line) or not cells.is_word(line.split(separator)[0])):
            break
        stop = before
    return stop


def _line_numbers(text: str, skipped: int, rows: int) -> Sequence[int] | None:
    """They are known if no blank line or comment stands among the rows."""
    count = text.count("\n") + (not text.endswith("\n"))
    return range(skipped + 1, count + 1) if count == skipped + rows else None
