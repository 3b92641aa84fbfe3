"""The pieces from which a section of the report is made. All their text is plain text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pertinent.report.summaries import summary_of

MOST_ROWS = 500


@dataclass(frozen=True)
class Text:
    """A paragraph, or with `code` a line in fixed-width type."""

    text: str
    code: bool = False


@dataclass(frozen=True)
class Heading:
    """A heading inside a section."""

    text: str


@dataclass(frozen=True)
class Facts:
    """A row of headline numbers, by label."""

    facts: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """Cells of text. A long table, or a `folded` one, is shown when its caption is clicked.

    Only `MOST_ROWS` rows are shown. If `rows` holds only those, `total` says how many there are.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    folded: bool = False
    total: int | None = None


@dataclass(frozen=True)
class Picture:
    """What ``draw(ax)`` puts on Matplotlib axes. It takes half the page, or all if `wide`.

    `height` is in inches, where the page is 10 wide.
    """

    draw: Callable[[Any], object]
    caption: str
    wide: bool = False
    height: float = 3.7


Block: TypeAlias = Text | Heading | Facts | Table | Picture


def summarised(result: Any) -> Iterator[Block]:
    """The lines and the table of a result's own summary."""
    summary = summary_of(result)
    yield from map(Text, summary.lines)
    if summary.rows:
        yield Table(summary.header, summary.rows)


def drawing(plot: Callable[..., object], *arguments: Any) -> Callable[[Any], object]:
    """``plot(*arguments, ax=ax)``, as a `Picture` takes it."""
    return lambda ax: plot(*arguments, ax=ax)
