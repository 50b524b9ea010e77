"""Timing one piece of work with an empty cache."""

import os
import tempfile
import time
from contextlib import contextmanager


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as cache:
        os.environ["RENNET_CACHE"] = cache
        yield


def clocked(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return result, time.perf_counter() - start


def timed(work, *arguments):
    with empty_cache():
        return clocked(work, *arguments)
