"""Marks, the 64-bit hashes by which reports are recognised. Saved tallies hold them.

Sums keep only their smallest marks. Every tally that has a report gives it the same mark, so those
samples show whether two tallies have reports in common (a bottom-k sketch).
"""

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Ints, Rows
from hushcount.analysis.estimators.base import Sums

Marks = NDArray[np.uint64]

SAMPLE_SIZE = 4096
_ODD = np.uint64(0x9E3779B97F4A7C15)


def marks_of(ids: Rows, periods: Ints) -> Marks:
    """A hash of each id with its period."""
    marks = periods.astype(np.uint64) + _ODD
    for half in np.ascontiguousarray(ids).view("<u8").T:
        marks *= _ODD
        marks ^= marks >> np.uint64(32)
        marks ^= half
    marks *= _ODD
    return marks


def smallest(marks: bytes | bytearray) -> Marks:
    """The sample of these marks, sorted."""
    every = np.frombuffer(marks, np.uint64)
    if every.size > SAMPLE_SIZE:
        every = np.partition(every, SAMPLE_SIZE)[:SAMPLE_SIZE]
    return np.sort(every)


def extend_sample(sums: Sums, more: Sums) -> None:
    """Call it before adding the reports. A sample of only some of them would mislead."""
    if any(each.reports and not each.marks for each in (sums, more)):
        sums.marks = bytearray()
    else:
        sums.marks += more.marks
    if len(sums.marks) > 4 * 8 * SAMPLE_SIZE:
        sums.marks = bytearray(smallest(sums.marks).data)
