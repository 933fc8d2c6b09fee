"""Counting for olh and olh-pooled: every index at once, by the Walsh-Hadamard transform.

Bit i of a bucket is the parity of the seed's row i with the index. Fold bit i of the reported
bucket into that row's top bit, to make an *equation*. The report supports an index exactly if every
equation has even parity with (index | top bit). Summing (-1) ** parity over the g - 1 non-empty
XORs of equations gives g - 1 if it does and -1 if not, and each term is +1 or -1 times one Walsh
function of the index. So one transform of the summed coefficients gives g * support - n.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Floats, Ints, Rows, matrix
from hushcount.analysis.estimating.estimators.base import Estimator, Sums
from hushcount.core.domains import Key
from hushcount.core.mechanisms.olh import Olh
from hushcount.core.mechanisms.pooled import Pooled

Words = NDArray[np.uint32]

BIN_BITS = 13  # Seeds are sorted into 2**13 bins, which measures their repeats to about 1.6%.
_RADIX_BITS = 4
_HADAMARD = np.array(
    [[1 - 2 * ((i & j).bit_count() & 1) for j in range(16)] for i in range(16)], np.float64
)


def transform(coefficients: Ints | Floats) -> Floats:
    """The Walsh-Hadamard transform. It is exact for whole numbers whose sums are below 2**53."""
    values = coefficients.astype(np.float64)
    spare = np.empty_like(values)
    bits = values.size.bit_length() - 1
    for done in range(0, bits, _RADIX_BITS):
        # Transform the index's top bits and move them to the bottom, until all have had a turn.
        radix = 1 << min(_RADIX_BITS, bits - done)
        np.matmul(
            values.reshape(radix, -1).T, _HADAMARD[:radix, :radix], out=spare.reshape(-1, radix)
        )
        values, spare = spare, values
    return values


class HashEstimator(Estimator):
    """The table holds the coefficients, and then each reserved value's support.

    Reserved values are counted apart because they would double a transform of 2**k cells.
    """

    mechanism: Olh | Pooled
    step = 1 << 15
    repeat_symptom = "Seeds repeat"

    def __init__(self, mechanism: Olh | Pooled) -> None:
        super().__init__(mechanism)
        self.domain_bits = (self.domain.size - 1).bit_length()
        self._cells = 1 << self.domain_bits
        self._reserved = np.arange(self.domain.size, self.domain.symbols, dtype=np.uint32)
        self.table_size = self._cells + self._reserved.size
        self.responses = mechanism.symbols

    def encodings(self, indices: Ints, seeds: int, generator: "np.random.Generator") -> Ints:
        rows = b"".join(seed + b"\0" for seed in self._draw_seeds(seeds, generator))
        words = np.array(self.seed_rows(matrix(bytearray(rows), self.width)), np.int64)
        # Both hashes are affine, so an index's bucket follows from those of its bits.
        places, buckets = 1 << np.arange(len(words)), np.zeros((seeds, indices.size), np.uint8)
        for bit in range(int(indices.max()).bit_length()):
            of_bit = (places @ (words >> bit & 1)).astype(np.uint8)
            buckets ^= np.outer(of_bit, (indices >> bit & 1).astype(np.uint8))
        return buckets.astype(np.int64)

    def _draw_seeds(self, count: int, generator: "np.random.Generator") -> list[bytes]:
        return [self.mechanism.seed(generator.bytes) for _ in range(count)]

    @abstractmethod
    def seed_rows(self, rows: Rows) -> list[Words]:
        """For each bit of a bucket, the word whose parity with (index | top bit) gives it."""

    def count(self, rows: Rows, table: Ints) -> None:
        equations = self.equations(rows)
        table[self._cells :] += self.satisfied(equations, self._reserved)
        # Keep the bits that an index can have, with the sign next above them.
        top, low = np.uint32(self.mechanism.index_bits), np.uint32(self._cells - 1)
        terms = [(e >> top << np.uint32(self.domain_bits) | e & low) for e in equations]
        coefficients, mixed = table[: self._cells], np.zeros(len(rows), np.uint32)
        for step in range(1, self.mechanism.symbols):
            mixed ^= terms[(step & -step).bit_length() - 1]  # Gray code: one XOR for each subset.
            if self._cells <= len(rows):
                both = np.bincount(mixed.view(np.int32), minlength=2 * self._cells)
                coefficients += both[: self._cells] - both[self._cells :]
            else:
                signs = 1 - 2 * (mixed > low).view(np.int8)
                np.add.at(coefficients, (mixed & low).astype(np.intp), signs.astype(np.int64))

    def supports(self, sums: Sequence[Sums], keys: Sequence[Key] | None) -> Ints:
        reports, size = sum(each.reports for each in sums), self.domain.size
        indices = None if keys is None else np.array([*map(self.domain.index_of, keys)], np.uint32)
        if (
            indices is not None
            and all(each.folded is None for each in sums)
            and reports * indices.size * self.mechanism.bucket_bits < 4 * self._cells
        ):  # Few reports and few candidates: testing each is quicker than a transform.
            counts = (self.satisfied(self.equations(r), indices) for r in self.batches(sums))
            return sum(counts, np.zeros(indices.size, np.int64))
        table = self.table(sums)
        scaled = transform(table[: self._cells])[:size]
        scaled += reports
        scaled /= self.mechanism.symbols
        supports = np.concatenate([scaled, table[self._cells :]], dtype=np.int64, casting="unsafe")
        return supports if indices is None else supports[indices]

    def equations(self, rows: Rows) -> list[Words]:
        bucket, top = rows[:, -1].astype(np.uint32), np.uint32(self.mechanism.index_bits)
        return [
            row ^ (bucket >> np.uint32(i) & np.uint32(1)) << top
            for i, row in enumerate(self.seed_rows(rows))
        ]

    def satisfied(self, equations: list[Words], indices: Words) -> Ints:
        """How many reports support each index, by testing each report."""
        points = (indices | np.uint32(1 << self.mechanism.index_bits))[:, None]
        counts, step = [np.zeros(0, np.int64)], max(1, self.step // equations[0].size)
        for start in range(0, len(points), step):
            some = points[start : start + step]
            odd = np.zeros((len(some), equations[0].size), np.uint32)
            for equation in equations:
                bits = equation & some
                bits ^= bits >> np.uint32(1)
                bits ^= bits >> np.uint32(2)
                # Each nibble's parity is now its low bit; the product adds those up in bit 28.
                odd |= (bits & np.uint32(0x11111111)) * np.uint32(0x11111111)
            counts.append(np.count_nonzero(odd & np.uint32(1 << 28) == 0, axis=1))
        return np.concatenate(counts, dtype=np.int64)
