"""Making glibc's allocator keep the memory of one training step for the next.

By default it returns each large block to the system, which must zero it again. On one AVX2 core
that is a fifth of a ResNet-18 step, and a tenth of a ConvNeXt-Tiny step.
"""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From malloc.h.
# The second is the most that glibc allows.
MOST_KEPT, LARGEST_BLOCK = 2**30, 2**25


def keep_freed_memory() -> None:
    """The setting lasts until the process ends. With any other C library this does nothing."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT)
