"""The estimator for oue: how often each value's bit is set. Counts are uncorrelated."""

from collections.abc import Sequence
from dataclasses import replace

from hushcount.analysis.arrays import Bools, Ints, Rows
from hushcount.analysis.estimating.estimators.base import Estimator, Sums
from hushcount.analysis.estimating.estimators.bits import ones, set_bits, unpadded
from hushcount.analysis.stats.counts import Counts
from hushcount.analysis.stats.variance import Crowd
from hushcount.core.domains import Key


class OueEstimator(Estimator):
    def valid(self, rows: Rows) -> Bools:
        return unpadded(rows, self.table_size)

    def count(self, rows: Rows, table: Ints) -> None:
        table += ones(rows, self.table_size)

    def debias(self, sums: Sequence[Sums], keys: Sequence[Key] | None, crowd: Crowd) -> Counts:
        counts = super().debias(sums, keys, crowd)
        if keys is not None:
            return counts
        found = set_bits(self.chances, float(counts.count.sum()), self.table_size, 1, crowd)
        return replace(counts, warnings=tuple(found))
