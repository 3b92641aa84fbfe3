"""Which lines of a sheet are rows of numbers, and which are titles, headers and notes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import NamedTuple

from pertinent.io import cells
from pertinent.io.table import Column, Table

_PLAIN = re.compile(r"[-+]?\.?\d[-+.,\deE\0]*")
_RULE = re.compile(r"[-=_+:*~─═]{4,}")
_UNITS = re.compile(
    r"|[-1%°]|[(\[].*[)\]]|a\.?u\.?|units?|rad|deg|s|mm|barns?|(1/)?([kMGT]?eV|[fpnµum]b|c?m\^?-?\d).*"
)
_SIZED = re.compile(r'[\d.]+ ?(?:[a-z]{2}|")', re.IGNORECASE)  # a label such as 8in
_JOINTS = {"-", "–", "to", "±", "+-", "+/-"}
_SAMPLE = 300


class Line(NamedTuple):
    """A line that is not blank. `others` are further ways to cut it, should it be the header."""

    number: int
    cells: Sequence[str]
    comment: bool = False
    others: Sequence[Sequence[str]] = ()


@dataclass
class Block:
    """Rows of numbers, with the lines of text that stand above them."""

    above: list[Line]
    rows: list[Line] = field(default_factory=list)


def blocks(lines: Sequence[Line], header: bool | None = None) -> list[Block]:
    """The runs of rows among `lines`. Text ends a run; blank lines and comments do not."""
    labels, width = _usual_row(lines)
    found: list[Block] = []
    above: list[Line] = []
    before: Line | None = None
    running = False
    for line in lines:
        if line.comment:
            above.append(line)
            continue
        if not _is_plain(line):
            if _RULE.fullmatch("".join(line.cells)):
                continue
            if running and any(_same(line, other) for other in found[-1].above):
                continue  # the header, repeated on a new page
            if not _is_row(line, labels, width, before, running):
                above.append(line)
                before, running = line, False
                continue
        if not running:
            found.append(Block(above))
        found[-1].rows.append(line)
        above, before, running = [], line, True
    # Lines such as "Run, 1234" above or below a wider table are notes.
    found = [b for b in found if not all(_is_note(row, width) for row in b.rows)] or found
    for block in found if header else ():
        if len(block.rows) > 1 and _header(block, len(block.rows[0].cells)) is None:
            block.above.append(block.rows.pop(0))
    return found


def _same(line: Line, other: Line) -> bool:
    return list(line.cells) == list(other.cells)


def _is_plain(line: Line) -> bool:
    return _PLAIN.fullmatch("\0".join(line.cells)) is not None


def _is_note(line: Line, width: int) -> bool:
    filled = [cell for cell in line.cells if cell]
    if not cells.is_word(filled[0]):
        return False
    return len(filled) < min(width, 3)


def _words(line: Line) -> frozenset[int]:
    return frozenset(i for i, cell in enumerate(line.cells) if cells.is_word(cell))


def _usual_row(lines: Sequence[Line]) -> tuple[frozenset[int], int]:
    """The columns that hold labels, and the width, in the kind of line that has most numbers."""
    kinds: Counter[tuple[frozenset[int], int]] = Counter()
    for line in lines[:: len(lines) // _SAMPLE + 1]:
        if not line.comment and "=" not in line.cells:
            start = line._replace(cells=line.cells[:50])
            numbers = sum(map(cells.is_number, start.cells))
            # Of two kinds with as many numbers, the wordier is the header or a title.
            labels = _words(start) | ({0} if _SIZED.fullmatch(start.cells[0]) else set())
            kinds[labels, len(line.cells)] += 100 * numbers - bool(labels)
    return kinds.most_common(1)[0][0] if kinds else (frozenset(), 0)


def _is_row(
    line: Line, labels: frozenset[int], width: int, before: Line | None, running: bool
) -> bool:
    words, numbers = _words(line), sum(map(cells.is_number, line.cells))
    if not numbers:
        return running and not words
    if "=" in line.cells:
        return False
    if words <= labels:
        counting = [str(i) for i in range(len(line.cells) - 1)]
        return running or list(line.cells) != ["", *counting]  # the header that pandas writes
    # A row with a word among its numbers must be reported, and not pass as a heading.
    if len(words) == 1 < numbers and re.search(r"\d[.,]\d", line.cells[min(words)]):
        return numbers == len(line.cells) - 1 == width - 1
    if before is None or len(before.cells) != len(line.cells):
        return False
    headed = all(name for name, cell in zip(before.cells[1:], line.cells[1:], strict=True) if cell)
    return 2 * numbers >= len(words - labels) + 1 and (running or headed)


def _header(block: Block, width: int) -> list[str] | None:
    """The nearest line above that has a name for each column, passing over a row of units."""
    fitting = []
    near = block.above[:-6:-1]
    for line in sorted(near, key=lambda line: line.comment):
        for cut in (line.cells, *line.others):
            names = list(cut[1:] if len(cut) == width + 1 and cut[0].endswith(":") else cut)
            while len(names) > width and not names[-1]:
                names.pop()
            names += [""] * (width - len(names)) * (not line.others and not line.comment)
            is_data = line.comment and all(map(cells.is_number, names))
            if len(names) == width and not is_data:
                fitting.append(names)
                break
    if len(fitting) > 1 and all(map(_UNITS.fullmatch, fitting[0])):
        units = [unit.strip("()[]-") for unit in fitting[0]]
        return [f"{n} ({u})" if n and u else n for n, u in zip(fitting[1], units, strict=True)]
    row = block.rows[0].cells[:width] if block.rows else "1" * width
    filled = [i for i, cell in enumerate(row) if cell][1:]
    return next((names for names in fitting if all(names[i] for i in filled)), None)


def _heading(block: Block) -> str:
    return next((" ".join(filter(None, line.cells)) for line in block.above[::-1]), "")


def header_and_heading(above: Sequence[Line], width: int) -> tuple[list[str], str]:
    """The names of `width` full columns, and the title, from the lines above them alone."""
    block = Block([line for line in above if not _RULE.fullmatch("".join(line.cells))])
    return _header(block, width) or [""] * width, _heading(block)


def tabulate(block: Block, label: str, decimal: str | None, header: bool | None) -> Table:
    """The table that a block holds."""
    rows, notes = block.rows, []
    last = next(cell for cell in rows[-1].cells if cell)
    if len(rows) > 1 and re.fullmatch(r"(grand )?totals?:?|sum:?", last, re.IGNORECASE):
        notes.append(f"Line {rows[-1].number} of {label} holds totals, and was left out.")
        rows = rows[:-1]
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    texts = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
    decimal = decimal or block_decimal(block, label)
    joints = [i for i, text in enumerate(texts) if text[0] in _JOINTS and len(set(text)) == 1]
    names = None if header is False else _header(block, width)
    if names is None and joints and header is not False:
        names = _header(block, width - len(joints))
        for joint in joints if names else ():
            (names or []).insert(joint, "")
    columns = [
        column
        for i, (name, text) in enumerate(zip_longest(names or (), texts, fillvalue=""))
        if (any(text) or name) and i not in joints
        for column in _columns(name, text or [""] * len(rows), decimal)
    ]
    lines = [row.number for row in rows]
    columns = columns or [Column("", cells.to_numbers(texts[0], decimal), texts[0])]
    return Table(label, columns, _heading(block), lines, _raggedness(rows, width, label), notes)


def block_decimal(block: Block, label: str) -> str:
    """The decimal mark of a block's numbers."""
    every = list(chain.from_iterable(row.cells for row in block.rows))
    return cells.decimal_mark(every, label) if "," in "".join(every) else "."


def _raggedness(rows: Sequence[Line], width: int, label: str) -> str | None:
    for row in rows:
        closes_bins = row is rows[-1] and len(row.cells) == 1
        if (len(row.cells) < width and not closes_bins) or any(row.cells[width:]):
            return (
                f"{label}, line {row.number}: there are {len(row.cells)} cells, where other rows "
                f"have {width}. Complete the row, or name the separator with separator=."
            )
    return None


def _columns(name: str, text: Sequence[str], decimal: str) -> list[Column]:
    """One column, or two if the cells are ranges or values with errors."""
    if not cells.NUMBER.fullmatch(text[0]) and cells.PAIR.fullmatch(text[0]):
        pairs = [pair for cell in text if (pair := cells.PAIR.fullmatch(cell))]
        if len(pairs) == len(text):
            is_range = pairs[0][2] in ("-", "–", "to")
            names = re.split(r"\s+[-–]\s+|\s*(?:±|\+/?-)\s*", name)
            if len(names) != 2:
                stem = name or "x"
                names = [f"{stem} low", f"{stem} high"] if is_range else [name or "value", "error"]
            halves = ([pair[side] for pair in pairs] for side in (1, 3))
            return [_columns(n, half, decimal)[0] for n, half in zip(names, halves, strict=True)]
    values = cells.to_numbers(text, decimal)
    marked = [cell.endswith("%") for cell in text if cell] if "%" in "".join(text) else []
    if marked and not all(marked):
        values[[cell.endswith("%") for cell in text]] = float("nan")
    return [Column(name, values, text, bool(marked) and all(marked))]
