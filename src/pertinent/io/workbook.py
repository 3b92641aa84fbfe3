"""Tables in the sheets of a workbook."""

import zipfile
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pertinent.io.cells import COMMENT
from pertinent.io.disk import checked, reading, within_archive
from pertinent.io.table import Table
from pertinent.io.table_bulk import headed, holds_numbers
from pertinent.io.table_layout import Line, blocks, tabulate
from pertinent.io.table_text import UNSAID, Dialect

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def workbook_tables(path: Path, dialect: Dialect) -> list[Table]:
    """The tables of a workbook. Each is headed by the name of its sheet."""
    from python_calamine import CalamineWorkbook

    tables = []
    with reading(path, "a workbook"):
        if zipfile.is_zipfile(checked(path)):
            with zipfile.ZipFile(path) as archive:
                within_archive([member.file_size for member in archive.infolist()], path)
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                first = 1 + (sheet.start or (0, 0))[0]
                found = _tables(sheet.to_python(), first, f"{path.name}:{name}", dialect)
                for table in found:
                    heading = name if len(found) == 1 else f"{name} {table.heading}"
                    tables.append(replace(table, heading=heading))
    return tables


def _tables(rows: list[list[Any]], first: int, label: str, dialect: Dialect) -> list[Table]:
    def lines(some: list[list[Any]]) -> list[Line]:
        texts = ([_cell(content, dialect.decimal) for content in row] for row in some)
        return [_line(number, row) for number, row in enumerate(texts, first) if any(row)]

    start = next((i for i, row in enumerate(rows) if row and isinstance(row[-1], float)), len(rows))
    kinds = set(map(type, chain.from_iterable(rows[start:])))
    if kinds == {float} and dialect == UNSAID and not holds_numbers(above := lines(rows[:start])):
        return [
            headed(np.array(rows[start:]), above, label, range(first + start, first + len(rows)))
        ]
    found = blocks(lines(rows), dialect.header)
    return [tabulate(block, label, dialect.decimal, dialect.header) for block in found]


def _cell(content: object, decimal: str | None) -> str:
    if isinstance(content, float):
        return repr(content).removesuffix(".0").replace(".", decimal or ".")
    return str(content).strip()


def _line(number: int, row: list[str]) -> Line:
    mark = COMMENT.match(row[0])
    return Line(number, [row[0][mark.end() :], *row[1:]], True) if mark else Line(number, row)
