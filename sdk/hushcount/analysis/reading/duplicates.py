"""Finding reports that occur twice in the input, such as a retry or a database beside its export.

As in the collector, a report is identified by its period and id. A first pass records them all.
Only if one repeats are the files read again, to leave out the duplicates.
"""

import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from hushcount.analysis.arrays import Bools, Ints
from hushcount.analysis.stats.id_hashes import Hashes
from hushcount.errors import InputError

MAX_IN_MEMORY = 1 << 21
"""Beyond this many, hashes go to a temporary file, at 8 bytes each."""
_BOUNDS = np.arange(256, dtype=np.uint64) << np.uint64(56)


class SeenIds:
    """The hash of every id read. The newest are in memory, and the rest on disk in sorted runs."""

    def __init__(self, hashes: Hashes | None = None) -> None:
        self._pieces = [np.zeros(0, np.uint64) if hashes is None else hashes]
        self._size = self._pieces[0].size
        self._file: IO[bytes] | None = None
        self._runs: list[Ints] = []  # For each run, the offset of each range of hashes.

    def add(self, hashes: Hashes) -> None:
        self._pieces.append(hashes)
        self._size += hashes.size
        if self._size > MAX_IN_MEMORY:
            try:
                self._spill()
            except OSError as cause:
                raise InputError(f"no temporary file can hold the ids: {cause.strerror}") from None

    def merge(self, other: "SeenIds") -> None:
        for hashes in other._ranges():
            self.add(hashes)

    def repeated(self) -> Hashes:
        """Those that were read more than once, sorted."""
        found = []
        for hashes in self._ranges():
            hashes.sort()
            found.append(np.unique(hashes[1:][hashes[1:] == hashes[:-1]]))
        return np.concatenate(found)

    def __reduce__(self) -> tuple[Any, ...]:
        return SeenIds, (np.concatenate(list(self._ranges())),)  # Dask cannot send a file.

    def _sorted(self) -> tuple[Hashes, Ints]:
        hashes = np.concatenate(self._pieces)
        hashes.sort()
        return hashes, np.append(np.searchsorted(hashes, _BOUNDS), hashes.size).astype(np.int64)

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        hashes, edges = self._sorted()
        self._runs.append(self._file.seek(0, 2) + 8 * edges)
        self._file.write(hashes.data)
        self._file.flush()
        self._pieces, self._size = [hashes[:0].copy()], 0

    def _ranges(self) -> Iterator[Hashes]:
        """All the hashes, in pieces. Equal hashes are always in the same piece."""
        if self._file is None:
            yield np.concatenate(self._pieces)
            return
        hashes, edges = self._sorted()
        for i in range(_BOUNDS.size):
            pieces = [hashes[edges[i] : edges[i + 1]]]
            for run in self._runs:
                self._file.seek(int(run[i]))
                pieces.append(np.frombuffer(self._file.read(int(run[i + 1] - run[i])), np.uint64))
            yield np.concatenate(pieces)


class DuplicateFilter:
    """Hashes that are known to repeat, and which of them the second pass has met."""

    def __init__(self, hashes: Hashes) -> None:
        self._hashes, self._met = hashes, np.zeros(hashes.size, np.bool_)

    def among(self, hashes: Hashes) -> Bools:
        """Which of these have been met before."""
        places = np.minimum(np.searchsorted(self._hashes, hashes), self._hashes.size - 1)
        again: Bools = self._hashes[places] == hashes
        at = np.flatnonzero(again)
        distinct, first = np.unique(places[at], return_index=True)
        again[at[first]] = self._met[distinct]
        self._met[distinct] = True
        return again
