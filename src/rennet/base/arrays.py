"""Names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Hashes = NDArray[np.uint64]

# The type in which features are cached. Fresh ones are rounded to it too, so that results are the
# same with or without the cache.
STORED = np.float16
