"""The estimator for grr: a histogram. Any response could be honest, so it has no checks."""

import numpy as np

from hushcount.analysis.arrays import Bools, Ints, Rows, big_endian
from hushcount.analysis.estimating.estimators.base import Estimator
from hushcount.analysis.stats.variance import Crowd, Noise
from hushcount.core.mechanisms import Mechanism


class GrrEstimator(Estimator):
    identifies = False
    seeds = 1

    def __init__(self, mechanism: Mechanism) -> None:
        super().__init__(mechanism)
        self.responses = self.domain.symbols

    def valid(self, rows: Rows) -> Bools:
        return big_endian(rows) < self.domain.symbols

    def count(self, rows: Rows, table: Ints) -> None:
        _add(big_endian(rows).astype(np.int64), table)

    def fold(self, rows: Rows, views: Ints, lines: Ints) -> None:
        _add(views * self.table_size + big_endian(rows), lines.reshape(-1))

    def pair(self, crowd: Crowd) -> Noise:
        # A response supports one value, so two supports never coincide.
        return self.chances.covariance(crowd, lambda own, other: (0.0, 0.0))


def _add(indices: Ints, table: Ints) -> None:
    if table.size <= indices.size:
        table += np.bincount(indices.astype(np.intp, copy=False), minlength=table.size)
    else:
        np.add.at(table, indices.astype(np.intp, copy=False), np.int64(1))
