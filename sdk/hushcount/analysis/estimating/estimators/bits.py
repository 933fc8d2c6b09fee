"""Counting set bits for oue and rappor, and checking that their total is plausible."""

from collections.abc import Iterator

import numpy as np

from hushcount.analysis.arrays import Bools, Ints, Rows
from hushcount.analysis.stats import health
from hushcount.analysis.stats.variance import Chances, Crowd

_MOST = (
    255  # This many bits can be summed in a byte, which is several times quicker than in a word.
)
_LANE = 256  # Short rows are laid side by side up to this many bytes, to keep numpy's loops long.


def ones(vectors: Rows, bits: int) -> Ints:
    """How many rows have each bit set."""
    rows, width = vectors.shape
    per_lane = max(1, min(_LANE // width, rows // _MOST))
    whole = rows - rows % per_lane
    lanes = vectors[:whole].reshape(-1, per_lane * width)
    total = np.zeros(8 * per_lane * width, np.int32)
    for start in range(0, len(lanes), _MOST):
        total += np.unpackbits(lanes[start : start + _MOST], axis=1).sum(axis=0, dtype=np.uint8)
    summed: Ints = total.reshape(per_lane, -1).sum(axis=0, dtype=np.int64)
    if whole < rows:
        summed += np.unpackbits(vectors[whole:], axis=1).sum(axis=0, dtype=np.int64)
    return summed[:bits]


def unpadded(rows: Rows, bits: int) -> Bools:
    clear: Bools = rows[:, -1] & np.uint8((1 << -bits % 8) - 1) == 0
    return clear


def set_bits(channel: Chances, total: float, bits: int, hashes: int, crowd: Crowd) -> Iterator[str]:
    """Before noise, each report has from 1 to `hashes` bits set. `total` is their debiased sum."""
    noise, reports = channel.noise(crowd), crowd.reports
    variance = bits * noise.empty + max(noise.slope * hashes, noise.slope) * reports
    limit = health.limit(variance, crowd.reports_per_device / channel.gap)
    if not reports - limit <= total <= hashes * reports + limit:
        amount = "few" if total < reports else "many"
        yield f"The reports have too {amount} bits set. {health.FORGED}"
