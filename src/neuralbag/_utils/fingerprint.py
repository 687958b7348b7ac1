"""A short digest that tells whether arrays are the ones seen before."""

import hashlib
from typing import Any

import numpy as np

_BLOCK_CELLS = 1 << 18


def fingerprint(*arrays: Any) -> str:
    """Hash shapes, types and values, whatever the memory order. None stands for an absent array."""
    digest = hashlib.sha256()  # current processors compute it in hardware
    for array in map(np.asarray, arrays):
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        rows = np.atleast_1d(array)
        height = max(1, _BLOCK_CELLS // max(1, rows[:1].size))
        for start in range(0, len(rows) if rows.size else 0, height):
            block = np.ascontiguousarray(rows[start : start + height]).reshape(-1)  # a view, in C order
            # The bytes of an object array are addresses.
            digest.update(ascii(block.tolist()).encode() if block.dtype.hasobject else block.view("B").data)
    return digest.hexdigest()[:32]
