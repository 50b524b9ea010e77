"""What a stage or a command sets for its own process. The Python API sets none of it."""

import atexit
import gc
import warnings
from functools import cache


@cache
def collect_rarely() -> None:
    """Python would spend two seconds seeking garbage in torch's modules, on entry and exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def hide_pillows_warnings() -> None:
    """Damaged metadata and large sizes are ordinary in a scrape. The ledger has what matters."""
    warnings.filterwarnings("ignore", module=r"PIL\.")
