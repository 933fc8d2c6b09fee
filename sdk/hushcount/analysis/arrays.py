"""Array types and helpers that every step uses."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Rows = NDArray[np.uint8]
"""A matrix of bytes with one report in each row."""


def big_endian(columns: Rows) -> NDArray[np.uint32]:
    """Each row of one to four bytes as a big-endian number."""
    number = columns[:, 0].astype(np.uint32)
    for column in columns.T[1:]:
        number <<= np.uint32(8)
        number |= column
    return number


def groups(labels: Ints) -> list[tuple[int, slice | NDArray[np.intp]]]:
    """Each distinct label, with the positions that have it."""
    if not labels.size:
        return []
    if labels.min() == labels.max():
        return [(int(labels[0]), slice(None))]
    order = np.argsort(labels)
    ranked = labels[order]
    starts = [0, *(np.flatnonzero(ranked[1:] != ranked[:-1]) + 1).tolist()]
    ends = [*starts[1:], labels.size]
    return [(int(ranked[a]), order[a:b]) for a, b in zip(starts, ends, strict=True)]


def matrix(data: bytes | bytearray, width: int) -> Rows:
    """Bytes as rows of that width."""
    return np.frombuffer(data, np.uint8).reshape(-1, width)
