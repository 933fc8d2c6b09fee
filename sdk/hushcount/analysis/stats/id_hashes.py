"""The 64-bit hashes of reports' ids, which reveal duplicates. Saved tallies hold them.

A tally keeps only the smallest hashes (a bottom-k sketch). A report has the same hash in every
tally, so these samples show whether two tallies have reports in common.
"""

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Ints, Rows

Hashes = NDArray[np.uint64]

SAMPLE_SIZE = 4096
_ODD = np.uint64(0x9E3779B97F4A7C15)


def hash_ids(ids: Rows, periods: Ints) -> Hashes:
    """A hash of each id with its period."""
    hashes = periods.astype(np.uint64) + _ODD
    for half in np.ascontiguousarray(ids).view("<u8").T:
        hashes *= _ODD
        hashes ^= hashes >> np.uint64(32)
        hashes ^= half
    hashes *= _ODD
    return hashes


def bottom_k(hashes: bytes | bytearray) -> Hashes:
    """The smallest SAMPLE_SIZE of these hashes, sorted."""
    every = np.frombuffer(hashes, np.uint64)
    if every.size > SAMPLE_SIZE:
        every = np.partition(every, SAMPLE_SIZE)[:SAMPLE_SIZE]
    return np.sort(every)
