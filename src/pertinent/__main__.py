"""The process behind ``pertinent`` and ``python -m pertinent``."""

import atexit
import gc

from pertinent.cli import main


def start() -> None:
    """Run the command."""
    # Python's last search for garbage, among all that was imported, is a tenth of a short run.
    atexit.register(gc.freeze)
    main(prog_name="pertinent")


if __name__ == "__main__":
    start()
