"""Tracks which periods of a metric already have a report, as spans in the order last written.

If only the latest time were kept, a clock that once ran ahead would block all reports until then.
"""

MAX_SPANS = 256
MAX_ROLLBACK_SECONDS = 14 * 86400
"""A clock that goes back by less than this never repeats a period."""

Spans = tuple[tuple[int, int], ...]


def covers(spans: Spans, start: int, end: int) -> bool:
    return any(low < end and start < high for low, high in spans)


def cover(spans: Spans, start: int, end: int) -> Spans:
    """The spans with one more period in them."""
    apart = []
    for low, high in _without_misdated(spans, start):
        if low <= end and start <= high:
            start, end = min(start, low), max(end, high)
        else:
            apart.append((low, high))
    apart.append((start, end))
    if len(apart) > MAX_SPANS:
        # Closing the narrowest gap can never duplicate a period, and skips the fewest.
        ordered = sorted(apart)
        at = min(range(len(apart) - 1), key=lambda i: ordered[i + 1][0] - ordered[i][1])
        before, after = ordered[at : at + 2]
        apart[apart.index(after)] = before[0], max(before[1], after[1])
        apart.remove(before)
    return tuple(apart)


def _without_misdated(spans: Spans, now: int) -> list[tuple[int, int]]:
    """Forget what was recorded under a clock that ran ahead, before that time really comes.

    The sign is that the clock went far back from a span, and has since run half way to it again.
    """
    kept, earliest = [], now
    for low, high in reversed(spans):
        went_back = low - earliest
        if not (went_back > MAX_ROLLBACK_SECONDS and 0 < low - now <= went_back // 2):
            kept.append((low, high))
        earliest = min(earliest, low)
    return kept[::-1]


def counted_back(spans: Spans, now: int, seconds: int) -> int:
    """The latest time that has so many seconds of recorded periods between it and now."""
    for low, high in sorted(spans, reverse=True):
        seconds -= max(0, min(high, now) - low)
        if seconds <= 0:
            return low - seconds
    return 0
