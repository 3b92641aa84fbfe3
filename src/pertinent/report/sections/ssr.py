"""What `SSR` adds to the section of an unfolding."""

from collections.abc import Iterator

from pertinent.report.blocks import Block, Table
from pertinent.unfolding import Method, Unfolded


def extras(method: Method, result: Unfolded) -> Iterator[Block]:
    """The thresholds that were tried."""
    details = result.details
    rows = [
        (
            f"{rung['threshold']}{' (chosen)' * (rung['threshold'] == details['threshold'])}",
            str(rung["extrema"]),
            rung["run_test"],
            rung["partial_sum_test"],
        )
        for rung in details["ladder"]
    ]
    header = ("threshold", "extrema", "run test", "partial-sum test")
    yield Table(header, rows, "The ladder of thresholds, and the tests of each one's residuals")
