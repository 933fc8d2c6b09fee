"""The design matrix of rappor's regression: which bits each value sets in each cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.stats.variance import Chances
from hushcount.core.coins import frame
from hushcount.core.domains import Key, canonical
from hushcount.core.mechanisms.rappor import Rappor
from hushcount.errors import InputError

MAX_ENTRIES = 1 << 27  # values x cohorts x hashes: a million candidates at the default shape
_BATCH = 1 << 20  # array elements at a time


class BitCounts(NamedTuple):
    """rappor's sums, with a line for each cohort."""

    reports: Ints
    ones: Ints
    """How many of the cohort's reports have each bit set."""
    debiased: Floats
    """An unbiased count of those whose Bloom filter has it set."""

    @classmethod
    def of(cls, channel: Chances, reports: Ints, ones: Ints) -> "BitCounts":
        """Debias each cohort's counts of ones."""
        return cls(reports, ones, (ones - channel.q * reports[:, None]) / channel.gap)


@lru_cache(maxsize=2)
def _hashed(bits: int, hashes: int, keys: Sequence[Key]) -> dict[int, NDArray[np.uint16]]:
    """Room for each cohort's bits. Hashing is most of the work, and every period needs the same."""
    return {}


@dataclass(frozen=True, eq=False)
class Design:
    """A matrix of zeros and ones, with a column for each value and a row for each cohort and bit.

    Vectors over its rows have the shape (cohorts, bits + 1). The spare bit stands for a hash that
    fell on the same bit as another of its value; every vector is zero there.
    """

    bits: int
    positions: NDArray[np.uint16]
    """By cohort, hash and value."""

    @classmethod
    def of(cls, rappor: Rappor, cohorts: Sequence[int], keys: Sequence[Key]) -> Self:
        """`Rappor.bloom_bits` for many keys at once."""
        if len(keys) * rappor.cohorts * rappor.hashes > MAX_ENTRIES:
            most = MAX_ENTRIES // (rappor.cohorts * rappor.hashes)
            raise InputError(
                f"rappor with {rappor.cohorts} cohorts and {rappor.hashes} hashes can be "
                f"estimated for at most {most:,} values; list fewer candidates, or use olh"
            )
        known = _hashed(rappor.bits, rappor.hashes, keys if type(keys) is range else tuple(keys))
        missing = [cohort for cohort in cohorts if cohort not in known]
        tails = [len(c).to_bytes(4) + c for c in map(canonical, keys)] if missing else []
        for cohort in missing:
            head = frame("bloom", cohort.to_bytes(2))
            digests = b"".join([sha256(head + tail).digest() for tail in tails])
            words = np.frombuffer(digests, ">u4").reshape(-1, 8)[:, : rappor.hashes]
            found = np.sort((words % np.uint32(rappor.bits)).astype(np.uint16), axis=1)
            found[:, 1:][found[:, 1:] == found[:, :-1]] = rappor.bits
            known[cohort] = np.sort(found, axis=1).T
        return cls(rappor.bits, np.array([known[cohort] for cohort in cohorts]))

    @property
    def values(self) -> int:
        return int(self.positions.shape[2])

    def columns(self, which: Any) -> "Design":
        return Design(self.bits, self.positions[:, :, which])

    def signatures(self) -> Ints:
        """A 64-bit hash of each column."""
        shape = len(self.positions), self.bits + 1
        signatures: Ints = self.gather(np.random.default_rng(0).integers(1 << 63, size=shape))
        return signatures

    def gather(self, vector: NDArray[Any]) -> NDArray[Any]:
        """The sum of a vector over each value's bits."""
        total = np.zeros(self.values, vector.dtype)
        for cohorts, rows in self._rows():
            total += vector[cohorts].ravel().take(rows).sum(axis=0)
        return total

    def spread(self, amounts: Floats) -> Floats:
        """For each bit, the sum of the amounts of the values that set it."""
        total = np.zeros((len(self.positions), self.bits + 1))
        for cohorts, rows in self._rows():
            weights = np.broadcast_to(amounts, rows.shape).ravel()
            sums = np.bincount(rows.ravel(), weights, total[cohorts].size)
            total[cohorts] = sums.reshape(-1, self.bits + 1)
        total[:, -1] = 0
        return total

    def overlaps(self, other: "Design", weight: Floats) -> Iterator[Floats]:
        """The weight on the bits that each value shares with each of `other`, in pieces."""
        if not other.values:
            yield np.zeros((self.values, 0))
            return
        theirs = other._flat(other.positions).ravel()
        owners = np.argsort(theirs, kind="stable") % other.values
        sizes = np.bincount(theirs, minlength=weight.size)
        ends = np.cumsum(sizes)
        sizes[self.bits :: self.bits + 1] = 0
        entries = self.positions.shape[0] * self.positions.shape[1]
        meetings = entries * theirs.size // weight.size
        step = max(1, _BATCH // max(other.values, entries, meetings))
        for start in range(0, self.values, step):
            rows = self._flat(self.positions[:, :, start : start + step])
            lines, mine = rows.shape[1], rows.ravel()
            met = sizes[mine]
            entry = np.repeat(np.arange(mine.size), met)
            partner = owners[(ends[mine] - np.cumsum(met))[entry] + np.arange(entry.size)]
            cells = entry % lines * other.values + partner
            shared = np.bincount(cells, weight.ravel()[mine[entry]], lines * other.values)
            yield np.asarray(shared, np.float64).reshape(lines, other.values)

    def _rows(self) -> Iterator[tuple[slice, NDArray[np.intp]]]:
        step = max(1, _BATCH // 32 // max(self.positions[0].size, 1))  # Stays in the cache.
        for start in range(0, len(self.positions), step):
            yield slice(start, start + step), self._flat(self.positions[start : start + step])

    def _flat(self, positions: NDArray[np.uint16]) -> NDArray[np.intp]:
        cohorts, hashes, values = positions.shape
        offsets = np.arange(cohorts, dtype=np.intp)[:, None, None] * (self.bits + 1)
        rows = positions.astype(np.intp)
        rows += offsets
        return rows.reshape(cohorts * hashes, values)


def per_bit_minimum(rappor: Rappor, counts: BitCounts, keys: Sequence[Key]) -> Floats:
    """The smallest debiased count among a value's bits, summed over the cohorts."""
    total = np.zeros(len(keys))
    cohorts = np.flatnonzero(counts.reports).tolist()
    if cohorts:
        for cohort, bits in zip(cohorts, Design.of(rappor, cohorts, keys).positions, strict=True):
            total += np.append(counts.debiased[cohort], np.inf)[bits].min(axis=0)
    return total
