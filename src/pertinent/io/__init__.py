"""Files in and out."""

from pertinent.io.disk import atomic, write_text
from pertinent.io.files import Files, read_array, read_histogram, read_table, split_reference
from pertinent.io.nuisance import read_throws
from pertinent.io.reading import read
from pertinent.io.table import Table
from pertinent.io.trees import read_response
from pertinent.io.writing import write

__all__ = [
    "Files",
    "Table",
    "atomic",
    "read",
    "read_array",
    "read_histogram",
    "read_response",
    "read_table",
    "read_throws",
    "split_reference",
    "write",
    "write_text",
]
