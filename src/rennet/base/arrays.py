"""Names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Hashes = NDArray[np.uint64]

# Fresh features are rounded to what the cache holds, so that the two can't be told apart.
STORED = np.float16
