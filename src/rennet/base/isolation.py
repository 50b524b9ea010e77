"""Running a function of bytes in a helper process, which may crash or hang without harm.

Helpers are plain subprocesses, so the caller's script needs no `__main__` guard. Each ends when its
input closes, so none outlives a caller that is killed.
"""

import faulthandler
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from typing import IO, Any

from rennet.base import room
from rennet.base.errors import RennetError, first_line

if sys.platform == "linux":
    import fcntl

# A helper ends itself this many seconds after its last call began, whether it is hung or idle.
PATIENCE = 120
START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as own; own.serve()"
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}


class StoppedError(Exception):
    """The helper crashed or hung on this input. The message says which."""


class _Helper:
    def __init__(self) -> None:
        self.process: Any
        self.process = subprocess.Popen(
            [sys.executable, "-c", START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | ONE_THREAD,
        )
        if sys.platform == "linux":  # With wider pipes a picture passes in one go.
            with suppress(OSError):
                fcntl.fcntl(self.process.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)
        if _receive(self.process.stdout) is None:
            raise RennetError(
                f"{sys.executable} ended with status {self.end()} when started to decode images.",
                "Check that it can import rennet, and that the machine has memory to spare.",
            )

    def ask(self, call: list[Any], data: bytes) -> tuple[Any, bytes] | None:
        """A reply is its error and its bytes, unless it is a number: of pixels that want room."""
        reply = self._exchange(call, data)
        while reply and isinstance(reply[0], int):
            with room.holding(reply[0]):
                reply = self._exchange(None, b"")
        return reply

    def _exchange(self, header: object, data: bytes) -> tuple[Any, bytes] | None:
        self.asked_at = time.monotonic()
        with suppress(OSError):
            _send(self.process.stdin, header, data)
        return _receive(self.process.stdout)

    def end(self) -> int:
        self.process.communicate()
        if self.process.returncode == -signal.SIGINT:
            raise KeyboardInterrupt
        return int(self.process.returncode)


IDLE: list[_Helper] = []


def apart(work: Callable[..., bytes], data: bytes, *arguments: object) -> bytes:
    """`work(data, *arguments)`, for a module's own function and arguments that JSON can hold.

    Threads may call it at once, and each is served by a helper of its own.
    """
    call = [work.__module__, work.__name__, arguments, PATIENCE]
    # A crash counts only if a new helper repeats it, since the first may have had another cause.
    for take in (_any_helper, _Helper):
        helper = take()
        if (reply := helper.ask(call, data)) is not None:
            IDLE.append(helper)
            if reply[0]:
                raise RennetError(*reply[0])
            return reply[1]
        status = helper.end()
        if time.monotonic() - helper.asked_at >= PATIENCE:
            raise StoppedError(f"did not finish in {PATIENCE} seconds")
    raise StoppedError(f"crashed with status {status}")


def _any_helper() -> _Helper:
    with suppress(IndexError):
        while (helper := IDLE.pop()).process.poll() is not None:
            pass
        return helper
    return _Helper()


def serve() -> None:
    """A helper's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a decoder prints must not pass for a reply.
    _send(replies, None, b"")
    renew_at, patience = 0.0, PATIENCE

    def wait_for_room(pixels: int) -> AbstractContextManager[None]:
        faulthandler.cancel_dump_traceback_later()
        _send(replies, pixels, b"")
        if _receive(sys.stdin.buffer) is None:
            sys.exit()
        faulthandler.dump_traceback_later(patience + 1, exit=True)
        return nullcontext()

    room.holding = wait_for_room
    while message := _receive(sys.stdin.buffer):
        (module, name, arguments, patience), data = message
        try:
            work = getattr(import_module(module), name)
            if time.monotonic() >= renew_at:  # Each renewal starts a thread, so it is not per call.
                faulthandler.dump_traceback_later(patience + 1, exit=True)
                renew_at = time.monotonic() + 1
            problem, result = None, work(data, *arguments)
        except RennetError as error:
            problem, result = error.args, b""
        except Exception as error:
            cause = f"Decoding failed in {module}.{name}: {first_line(error)}"
            problem, result = (cause, "Check Rennet's installation, and the free memory."), b""
        _send(replies, problem, result)
        del message, data, result


def _send(pipe: IO[bytes], header: object, data: bytes) -> None:
    pipe.write(json.dumps([header, len(data)]).encode() + b"\n")
    pipe.write(data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> tuple[Any, bytes] | None:
    """None if the other end has gone."""
    if not (line := pipe.readline()).endswith(b"\n"):
        return None
    header, size = json.loads(line)
    return (header, data) if len(data := pipe.read(size)) == size else None
