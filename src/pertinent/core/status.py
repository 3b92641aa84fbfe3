"""How each row of a batch ended."""

from enum import IntEnum


class Status(IntEnum):
    """The outcome for one data set. Arrays of statuses hold these as small integers."""

    OK = 0
    NOT_CONVERGED = 1
    NOT_FINITE = 2
    SINGULAR = 3
    MODEL_FAILED = 4
    BAD_DATA = 5

    @property
    def cause(self) -> str:
        """The outcome in words."""
        return _CAUSES[self]


_CAUSES = {
    Status.OK: "succeeded",
    Status.NOT_CONVERGED: "did not converge",
    Status.NOT_FINITE: "met a number that is not finite",
    Status.SINGULAR: "left parameters that the data cannot tell apart",
    Status.MODEL_FAILED: "the model raised an exception",
    Status.BAD_DATA: "had data that the method cannot take",
}
