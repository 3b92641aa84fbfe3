"""The process behind ``pertinent`` and ``python -m pertinent``."""

import atexit
import gc
import io
import sys

from pertinent.cli import main


def start() -> None:
    """Run the command."""
    # Python's last search for garbage, among all that was imported, is a tenth of a short run.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every encoding has χ
        sys.stdout.reconfigure(errors="replace")
    main(prog_name="pertinent")


if __name__ == "__main__":
    start()
