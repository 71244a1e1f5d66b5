"""Seeds that are the same in every process."""

from hashlib import blake2b

import numpy as np


def derive_seed(*parts: object) -> int:
    """A seed made from arrays and plain values.

    >>> derive_seed("weibull", 2) == derive_seed("weibull", np.int64(2))
    True
    """
    digest = blake2b(digest_size=16)
    for part in parts:
        plain = part.item() if isinstance(part, np.generic) else part
        digest.update(plain.tobytes() if isinstance(plain, np.ndarray) else repr(plain).encode())
    return int.from_bytes(digest.digest())


def random_stream(*parts: object) -> np.random.Generator:
    """The generator of `derive_seed(*parts)`."""
    return np.random.default_rng(derive_seed(*parts))
