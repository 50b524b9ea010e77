"""A bound on the pixels that are being decoded at once, however many cores there are."""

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


# Waits while others hold AT_ONCE. A helper process replaces it, to share its caller's room.
holding: Callable[[int], AbstractContextManager[None]] = _Budget()
