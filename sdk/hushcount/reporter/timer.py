"""The stopwatch that `timed` and `background` return."""

from collections.abc import Callable
from typing import Self

from hushcount.reporter.accumulator import STARTED


class Timer:
    """Runs from `start` to `stop`, and during each `with` block. Time counts once, however many.

    All the handles of a metric work its one timer, so any of them can stop what another started.
    """

    def __init__(self, hold: Callable[[object, bool], None]) -> None:
        self._hold = hold
        self._blocks: list[object] = []

    def start(self) -> Self:
        """Run until `stop`. Starting twice is the same as starting once."""
        self._hold(STARTED, True)
        return self

    def stop(self) -> None:
        """Undo `start`, and end this handle's `with` blocks early. Any other block goes on."""
        for block in [STARTED, *self._blocks]:
            self._hold(block, False)

    def __enter__(self) -> Self:
        self._blocks.append(block := object())
        self._hold(block, True)
        return self

    def __exit__(self, *exception: object) -> None:
        self._hold(self._blocks.pop(), False)
