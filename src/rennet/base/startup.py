"""Process-wide settings that stages and commands make at start-up. The Python API makes none."""

import atexit
import gc
import warnings
from functools import cache


@cache
def collect_rarely() -> None:
    """Run the garbage collector less often. It spends two seconds on torch's import and exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def hide_pillows_warnings() -> None:
    """Hide warnings of damaged metadata and large images, which are ordinary in a scrape.

    The ledger records every file that could not be read.
    """
    warnings.filterwarnings("ignore", module=r"PIL\.")
