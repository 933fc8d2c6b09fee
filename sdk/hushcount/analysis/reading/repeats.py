"""Reports that stand twice in the input, such as a retry or a database beside its export.

As in the collector, a report is known by its period and id. A first reading keeps a bounded sample
of those. Only if one repeats in it are the files read again, to leave out every repeat.
"""

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Bools, Ints, Rows

Marks = NDArray[np.uint64]

MOST_MARKS = 1 << 20
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ALL = (1 << 64) - 1


def marks_of(ids: Rows, periods: Ints) -> Marks:
    """A 64-bit hash of each id with its period."""
    marks = periods.astype(np.uint64) + _ODD
    for half in np.ascontiguousarray(ids).view("<u8").T:
        marks *= _ODD
        marks ^= marks >> np.uint64(32)
        marks ^= half
    marks *= _ODD
    return marks


class Sample:
    """The marks up to a bound, which halves while they are too many. Copies share their fate."""

    def __init__(self, bounded: bool = True) -> None:
        self._bounded, self._bound, self._size = bounded, _ALL, 0
        self._pieces = [np.zeros(0, np.uint64)]

    @property
    def complete(self) -> bool:
        return self._bound == _ALL

    def add(self, marks: Marks) -> None:
        self._pieces.append(marks[marks <= np.uint64(self._bound)])
        self._size += self._pieces[-1].size
        while self._bounded and self._size > MOST_MARKS and self._bound:
            self._lower(self._bound // 2)

    def merge(self, other: "Sample") -> None:
        if other._bound < self._bound:
            self._lower(other._bound)
        self.add(np.concatenate(other._pieces))

    def repeated(self) -> Marks:
        marks = np.concatenate(self._pieces)
        marks.sort()
        return np.unique(marks[1:][marks[1:] == marks[:-1]])

    def _lower(self, bound: int) -> None:
        self._pieces = [piece[piece <= np.uint64(bound)] for piece in self._pieces]
        self._bound, self._size = bound, sum(map(len, self._pieces))


class Repeats:
    """Marks that are known to repeat, and which of them have been met."""

    def __init__(self, marks: Marks) -> None:
        self._marks, self._met = marks, np.zeros(marks.size, np.bool_)

    def among(self, marks: Marks) -> Bools:
        """Which of these have been met before."""
        places = np.minimum(np.searchsorted(self._marks, marks), self._marks.size - 1)
        again: Bools = self._marks[places] == marks
        at = np.flatnonzero(again)
        distinct, first = np.unique(places[at], return_index=True)
        again[at[first]] = self._met[distinct]
        self._met[distinct] = True
        return again
