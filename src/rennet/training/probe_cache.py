"""Fitted probes in the cache, keyed by all that they are fitted on.

Arms often have the same images, and a decision leaves the baselines as they were. A cached probe is
the one that a new fit would give, bit for bit.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from safetensors.numpy import load, save
from threadpoolctl import threadpool_info

from rennet.numerics.logistic import Linear
from rennet.numerics.slicing import slices
from rennet.project.cache import open_cache
from rennet.project.code_digests import code_digest

# Models, each with its tuning as values for JSON.
Fitted = list[tuple[dict[str, Any], Linear]]
ARRAYS = ("mean", "scale", "weight", "bias")
# A larger result is not kept: it would fill the disk, and SQLite refuses a value of 1 GB.
MOST_BYTES = 1 << 26


def cached_fit(
    fit: Callable[[], Fitted], data: Sequence[NDArray[Any]], *settings: object
) -> Fitted:
    """Return what `fit` does, which must follow from `data` and the `repr` of `settings` alone."""
    digest = hashlib.sha256(repr([settings, [(a.shape, a.dtype.str) for a in data]]).encode())
    for array in data:
        for rows in slices(len(array), 4096):
            digest.update(np.ascontiguousarray(array[rows]).data)
    key = digest.hexdigest()
    with open_cache("probes", _recipe()) as probes:
        if (stored := probes.get([key]).get(key)) is None:
            stored = _encode(fit())
            if len(stored) <= MOST_BYTES:
                probes.put(key, stored)
    return _decode(stored)


@cache
def _recipe() -> dict[str, object]:
    """The code, and the kind of CPU, by which sums are rounded."""
    blas = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return {
        "code": code_digest("rennet.training.probe"),
        "libraries": [np.__version__, scipy.__version__],
        "blas": sorted({f"{pool['internal_api']} {pool.get('architecture')}" for pool in blas}),
        "instructions": np.show_config("dicts").get("SIMD Extensions"),
    }


def _encode(fitted: Fitted) -> bytes:
    arrays = {
        f"{name} {i}": np.ascontiguousarray(getattr(model, name))
        for i, (_, model) in enumerate(fitted)
        for name in ARRAYS
    }
    return json.dumps([tuning for tuning, _ in fitted]).encode() + b"\n" + save(arrays)


def _decode(stored: bytes) -> Fitted:
    tunings, _, rest = stored.partition(b"\n")
    arrays = load(rest)
    return [
        (tuning, Linear(tuning["c"], *(arrays[f"{name} {i}"] for name in ARRAYS)))
        for i, tuning in enumerate(json.loads(tunings))
    ]
