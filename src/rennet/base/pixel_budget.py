"""Limiting the pixels that are decoded at once, so that memory does not grow with the cores."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

# Each pixel takes Pillow up to four bytes.
AT_ONCE = 1 << 27


class _Budget:
    def __init__(self) -> None:
        self._held = 0
        self._freed = threading.Condition()

    @contextmanager
    def __call__(self, pixels: int) -> Iterator[None]:
        with self._freed:
            self._freed.wait_for(lambda: self._held < AT_ONCE)
            self._held += pixels
        try:
            yield
        finally:
            with self._freed:
                self._held -= pixels
                self._freed.notify_all()


# `with holding(pixels):` waits until fewer than AT_ONCE pixels are reserved, then reserves these. A
# helper process replaces it with a function that reserves them in the parent process.
holding: Callable[[int], AbstractContextManager[None]] = _Budget()
