"""Running a function of bytes in a helper process, which may crash or hang without harm.

Helpers are plain subprocesses, so the caller's script needs no `__main__` guard. Each ends when its
input closes, so none outlives a caller that is killed.

No library pool is as safe. With loky 3.7, one crash also fails every waiting task. Pebble 5.2 needs
the `__main__` guard, unless it forks a caller that has threads. Both send pickles, and both cost
more. CPU time to pass one file of 3 MB: 0.7 ms here, 2.5 ms in Pebble, 4.2 ms in loky. For one of
50 kB: 0.08, 0.13 and 0.16 ms. To start a process: 40, 53 and 51 ms.
"""

import faulthandler
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import IO, Any, TypeVar

from rennet.base import pixel_budget
from rennet.base.errors import RennetError, first_line

if sys.platform == "linux":
    import fcntl

# A helper ends itself this many seconds after its last call began, whether it is hung or idle.
PATIENCE = 120
# Small inputs are sent in batches of about this size, since each call needs the caller's GIL.
BYTES_PER_CALL = 1 << 22
START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as helper; helper.serve()"
READY = b"The helper is ready.\n"
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
# Or glibc gives each picture's memory back, and its page faults take a twentieth of decoding.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 26)}

T = TypeVar("T")
Message = tuple[Any, list[bytes]]


@dataclass(frozen=True)
class Stopped:
    """Stands for the result of an input on which the helper crashed or hung. `how` says which."""

    how: str


def in_helper(
    work: Callable[..., bytes | list[bytes]],
    inputs: Iterable[bytes],
    *arguments: object,
    together: bool = False,
) -> Iterator[bytes | Stopped]:
    """Yield `work(data, *arguments)` for each input, computed in a helper process.

    `work` must be a module-level function, and `arguments` must be JSON values. Several threads may
    call this at once, and each is served by a helper of its own. With `together`, `work` takes a
    list of inputs, and returns a list.
    """
    call = [work.__module__, work.__name__, arguments, together, PATIENCE]
    for batch in calls_of(inputs, len):
        if isinstance(results := _any_helper().run(call, batch), list):
            yield from results
            continue
        # Retry each input alone, and report only a second failure. The first may not be any input's
        # fault: the helper may have been killed, or the whole run suspended.
        for data in batch:
            alone = _any_helper().run(call, [data])
            yield alone[0] if isinstance(alone, list) else alone


def calls_of(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield lists of items that are about `BYTES_PER_CALL` in size."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        if (size := size + size_of(item)) >= BYTES_PER_CALL:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Helper:
    def __init__(self) -> None:
        self.process: Any
        self.process = subprocess.Popen(
            [sys.executable, "-c", START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=KEEP_MEMORY | dict(os.environ) | ONE_THREAD,
        )
        if sys.platform == "linux":  # With wider pipes a call passes in fewer turns.
            with suppress(OSError):
                for pipe in (self.process.stdin, self.process.stdout):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        self.asked_at = time.monotonic()
        if not any(line.endswith(READY) for line in self.process.stdout):
            raise RennetError(
                f"{sys.executable} ended with status {self._end()} when started to decode images.",
                "Check that it can import rennet, and that the machine has memory to spare.",
            )

    def run(self, call: list[Any], inputs: list[bytes]) -> list[bytes] | Stopped:
        """Send one call, and wait for its results.

        A message that holds an integer asks to reserve that many pixels. Any other is the reply,
        `(error, results)`.
        """
        reply = self._exchange(call, inputs)
        while reply and isinstance(reply[0], int):
            with pixel_budget.holding(reply[0]):
                reply = self._exchange(None, [])
        if reply is None:
            status, hung = self._end(), time.monotonic() - self.asked_at >= PATIENCE
            return Stopped(f"took over {PATIENCE} seconds" if hung else f"crashed ({status})")
        IDLE.append(self)
        if reply[0]:
            raise RennetError(*reply[0])
        return reply[1]

    def _exchange(self, header: object, parts: list[bytes]) -> Message | None:
        self.asked_at = time.monotonic()
        with suppress(OSError):
            _send(self.process.stdin, header, parts)
        return _receive(self.process.stdout)

    def _end(self) -> int:
        self.process.communicate()
        if self.process.returncode == -signal.SIGINT:
            raise KeyboardInterrupt
        return int(self.process.returncode)


IDLE: list[_Helper] = []


def _any_helper() -> _Helper:
    """Take an idle helper that is not about to time out, or start a new one."""
    with suppress(IndexError):
        while True:
            helper = IDLE.pop()
            if helper.process.poll() is None and time.monotonic() - helper.asked_at < PATIENCE / 2:
                return helper
            helper.process.stdin.close()
    return _Helper()


def serve() -> None:
    """The helper process's main loop: answer calls until standard input closes."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.simplefilter("ignore")  # PYTHONWARNINGS could make them errors.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a decoder prints must not pass for a reply.
    replies.write(READY)
    replies.flush()
    patience = PATIENCE

    def reserve_in_parent(pixels: int) -> AbstractContextManager[None]:
        faulthandler.cancel_dump_traceback_later()
        _send(replies, pixels, [])
        if _receive(sys.stdin.buffer) is None:
            sys.exit()
        faulthandler.dump_traceback_later(patience, exit=True)
        return nullcontext()

    pixel_budget.holding = reserve_in_parent
    while message := _receive(sys.stdin.buffer):
        (module, name, arguments, together, patience), parts = message
        try:
            work = getattr(import_module(module), name)
            faulthandler.dump_traceback_later(patience, exit=True)  # It works without the GIL.
            done = work(parts, *arguments) if together else [work(p, *arguments) for p in parts]
            problem, parts[:] = None, done
        except MemoryError:
            raise
        except RennetError as error:
            problem, parts[:] = [error.cause, error.fix], []
        except Exception as error:
            cause = f"Decoding failed in {module}.{name}: {first_line(error)}"
            problem = [cause, "Check that Rennet and its libraries are installed whole."]
            parts.clear()
        _send(replies, problem, parts)


def _send(pipe: IO[bytes], header: object, parts: list[bytes]) -> None:
    """Write a JSON line with the header and the parts' sizes, then the parts."""
    pipe.write(json.dumps([header, list(map(len, parts))]).encode() + b"\n")
    pipe.writelines(parts)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Message | None:
    """Read one message from `_send`. None if the other process has closed the pipe."""
    if not (line := pipe.readline()).endswith(b"\n"):
        return None
    header, sizes = json.loads(line)
    parts = list(map(pipe.read, sizes))
    return (header, parts) if list(map(len, parts)) == sizes else None
