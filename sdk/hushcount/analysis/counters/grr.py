"""Counting grr: a histogram of the responses."""

import numpy as np

from hushcount.analysis.arrays import Bools, Ints, Rows, big_endian
from hushcount.analysis.counters.base import Counter


class GrrCounter(Counter):
    def valid(self, rows: Rows) -> Bools:
        return big_endian(rows) < self.domain.symbols

    def count(self, rows: Rows, table: Ints) -> None:
        np.add.at(table, big_endian(rows).astype(np.intp), np.int64(1))
