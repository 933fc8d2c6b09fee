"""What the state machine is told, and the effects that it answers with."""

from collections.abc import Mapping
from typing import NamedTuple

UNTIMED = ""
"""Stands among the names in `Activity.background` for work that has no timer."""


class Reading(NamedTuple):
    """The three clocks at one moment, in seconds."""

    wall: float
    """Unix time, which can be wrong."""
    elapsed: float
    """Steady, and runs while the device sleeps."""
    awake: float
    """Steady, and stops while the device sleeps."""


class Activity(NamedTuple):
    """What one process did in a stretch of time during which only its values changed.

    Any calls were made within one minute of the wall clock: the one in which the stretch starts.
    """

    agreement: bytes
    """The consent that was in force at the start."""
    start: Reading
    end: Reading
    on_screen: bool
    background: frozenset[str]
    """The timers that run off the screen too."""
    labels: Mapping[str, str]
    samples: Mapping[str, tuple[float, object]]
    """An amount and a value. A total has its sum. Events have their number and one of them. A state
    has the seconds for which its earlier values held, and one of those."""
    spans: Mapping[str, tuple[float, float, object]]
    """When a timer ran, or a state had its present value: from and to, in seconds awake since the
    start, and that value. A timer that ran several times is given as one run that long."""
    first: bool
    """Whether the process has just begun to run: it was launched, or it came back."""
    last: bool
    """Whether it stops running at the end: it is paused, or it closes."""
    works_for: int = 0
    """For a worker, such as those of `multiprocessing`, the id of the app's own process."""
    process: int = 0

    def __repr__(self) -> str:
        return "Activity(<secret>)"


class Queued(NamedTuple):
    """The reports that were due are in the outbox."""


class Ready(NamedTuple):
    """The outbox has reports, and is not backing off."""

    time: float
    asked: bool
    """Whether the app has asked for an upload now."""


class Uploaded(NamedTuple):
    """An upload has ended with this status."""

    time: float
    status: str


Event = Activity | Queued | Ready | Uploaded


class Upload(NamedTuple):
    """Send the outbox now."""


class Lost(NamedTuple):
    """Something that the app said of a metric can be in no report."""

    metric: str
    cause: str


class NeverSet(NamedTuple):
    """A period has no report, because its state had no value."""

    metric: str


Effect = Upload | Lost | NeverSet
