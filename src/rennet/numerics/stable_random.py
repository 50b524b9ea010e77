"""Random numbers made by hashing a seed and a name, so that one draw never shifts another."""

import hashlib


def stable_random(seed: int, *names: str) -> float:
    """A number from 0 to 1 that depends on nothing but its arguments."""
    digest = hashlib.blake2b(repr((seed, *names)).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
