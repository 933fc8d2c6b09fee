"""Which time it is, when the wall clock may be wrong for a while.

A process believes the wall clock at its launch. If it then jumps, the time runs on by the steady
clock, until the jump has lasted.
"""

from typing import NamedTuple

from hushcount.reporter.events import Reading

JUMP_SECONDS = 60.0  # A smaller step is followed at once.
DOUBT_SECONDS = 3600.0


class TrustedTime(NamedTuple):
    offset: float
    """The believed time, less the steady clock."""
    jump: float | None = None
    """The offset that the wall clock has jumped to, while that is in doubt."""
    since: float = 0.0
    """When it did, on the steady clock."""

    def at(self, reading: Reading) -> float:
        if abs(reading.wall - reading.elapsed - self.offset) <= JUMP_SECONDS:
            return reading.wall
        return reading.elapsed + self.offset


def follow(trusted: TrustedTime | None, reading: Reading) -> TrustedTime:
    offset = reading.wall - reading.elapsed
    if trusted is None or abs(offset - trusted.offset) <= JUMP_SECONDS:
        return TrustedTime(offset)
    if trusted.jump is None or abs(offset - trusted.jump) > JUMP_SECONDS:
        return TrustedTime(trusted.offset, offset, reading.elapsed)
    return TrustedTime(offset) if reading.elapsed - trusted.since >= DOUBT_SECONDS else trusted
