"""`popcount`, which counts the set bits of a 64-bit word, for use inside Numba kernels."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic


def _ctpop(typing_context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


# LLVM's own instruction. Unlike a loop over the bits, it can run on vector registers.
popcount = cast(Callable[[np.uint64], int], intrinsic(_ctpop))
