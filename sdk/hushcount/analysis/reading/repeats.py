"""Reports that stand twice in the input, such as a retry or a database beside its export.

As in the collector, a report is known by its period and id. A first reading notes them all. Only if
one repeats are the files read again, to leave out the repeats.
"""

import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from hushcount.analysis.arrays import Bools, Ints
from hushcount.analysis.marks import Marks
from hushcount.errors import InputError

MOST_MARKS = 1 << 21
"""More than so many go to a temporary file, at 8 bytes each."""
_BOUNDS = np.arange(256, dtype=np.uint64) << np.uint64(56)


class Census:
    """Every mark that has been read. The newest are in memory, and the rest in sorted runs."""

    def __init__(self, marks: Marks | None = None) -> None:
        self._pieces = [np.zeros(0, np.uint64) if marks is None else marks]
        self._size = self._pieces[0].size
        self._file: IO[bytes] | None = None
        self._runs: list[Ints] = []  # Where each of a run's ranges of marks starts in the file.

    def add(self, marks: Marks) -> None:
        self._pieces.append(marks)
        self._size += marks.size
        if self._size > MOST_MARKS:
            try:
                self._spill()
            except OSError as cause:
                raise InputError(f"no temporary file can hold the ids: {cause.strerror}") from None

    def merge(self, other: "Census") -> None:
        for marks in other._ranges():
            self.add(marks)

    def repeated(self) -> Marks:
        """Those that were read more than once, sorted."""
        found = []
        for marks in self._ranges():
            marks.sort()
            found.append(np.unique(marks[1:][marks[1:] == marks[:-1]]))
        return np.concatenate(found)

    def __reduce__(self) -> tuple[Any, ...]:
        return Census, (np.concatenate(list(self._ranges())),)  # Dask cannot send a file.

    def _sorted(self) -> tuple[Marks, Ints]:
        marks = np.concatenate(self._pieces)
        marks.sort()
        return marks, np.append(np.searchsorted(marks, _BOUNDS), marks.size).astype(np.int64)

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        marks, edges = self._sorted()
        self._runs.append(self._file.seek(0, 2) + 8 * edges)
        self._file.write(marks.data)
        self._file.flush()
        self._pieces, self._size = [marks[:0].copy()], 0

    def _ranges(self) -> Iterator[Marks]:
        """All marks, in pieces of which each holds a range of them whole."""
        if self._file is None:
            yield np.concatenate(self._pieces)
            return
        marks, edges = self._sorted()
        for i in range(_BOUNDS.size):
            pieces = [marks[edges[i] : edges[i + 1]]]
            for run in self._runs:
                self._file.seek(int(run[i]))
                pieces.append(np.frombuffer(self._file.read(int(run[i + 1] - run[i])), np.uint64))
            yield np.concatenate(pieces)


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
