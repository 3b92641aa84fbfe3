"""Numbers rounded by their errors, and the text and HTML forms of a result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from pertinent.core.findings import Finding

_MOST_ROWS = 40
_MOST_UNFOLDED = 15  # a notebook folds a longer table away


def rounded(value: float, *errors: float) -> str:
    """A value with its error, or with its lower and upper errors, to two digits of the error.

    >>> rounded(1.25, 0.26517), rounded(2.31e-39, 4.2e-41), rounded(10.04, 1.52, 2.61)
    ('1.25 ± 0.27', '(2.310 ± 0.042)e-39', '10.0 +2.6 −1.5')
    """
    sizes = [abs(error) for error in errors if error and math.isfinite(error)]
    if not sizes or not math.isfinite(value):
        exponent, digits = 0, ".6g"
    else:
        last = int(f"{min(sizes):.1e}".split("e")[1]) - 1
        first = math.floor(math.log10(max(abs(value), *sizes)))
        exponent = 0 if -4 < first < 6 and last < 4 else first
        value, errors = round(value, -last), tuple(round(error, -last) for error in errors)
        digits = f"z.{min(max(exponent - last, 0), 16)}f"
    centre, *sides = (format(number / 10.0**exponent, digits) for number in (value, *errors))
    text = f"{centre} ± {sides[0]}" if len(sides) == 1 else f"{centre} +{sides[1]} −{sides[0]}"
    return f"({text})e{exponent}" if exponent else text


def goodness(chi2: float, ndf: float, p_value: float | None) -> str:
    """A χ² test in one line."""
    test = "no p-value" if p_value is None else f"p = {p_value:.2g}"
    return f"χ² = {chi2:{'.2f' if chi2 < 1e7 else '.3g'}} for ndf = {ndf:.10g}, {test}"


@dataclass(frozen=True)
class Summary:
    """What a result shows of itself: a title, lines of text, one table, and its findings."""

    title: str
    lines: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    findings: Sequence[Finding] = ()

    def _table(self) -> list[Sequence[str]]:
        rows = list(self.rows[:_MOST_ROWS])
        if len(self.rows) > _MOST_ROWS:
            rows.append(["…"] * len(self.header))
        return [self.header, *rows] if rows else []

    def text(self) -> str:
        """For a terminal."""
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        aligned = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        body = [*self.lines, *aligned, *map(str, self.findings)]
        return "\n  ".join([self.title, *body])

    def html(self) -> str:
        """For a notebook."""
        colours = {"error": "#c62828", "warning": "#e08a00", "info": "#2a78b8"}
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for number, row in enumerate(self._table())
            for tag in ["td" if number else "th"]
        )
        lines = "".join(f"<div>{escape(line)}</div>" for line in self.lines)
        findings = "".join(
            f'<div style="border-left:4px solid {colours[finding.severity]};margin:4px 0;'
            f'padding-left:8px">{escape(str(finding))}</div>'
            for finding in self.findings
        )
        table = f'<table style="margin-left:0">{rows}</table>' if rows else ""
        if len(self.rows) > _MOST_UNFOLDED:
            table = f"<details><summary>table</summary>{table}</details>"
        # Without these classes, a name with a dollar sign would be typeset.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(self.title)}</b>'
            f"{lines}{table}{findings}</div>"
        )


class Displayed:
    """Gives a result its text and HTML reprs, from `summary`. Declare it with ``repr=False``."""

    def summary(self) -> Summary:
        """The result in short."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()
