"""The state that a client saves, the interface of a store, and a store in memory."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol, Self

from hushcount.core.device import Device
from hushcount.core.frozen import replace
from hushcount.delivery.outbox import Outbox
from hushcount.platforms.reentry import not_reentered

_EMPTY_OUTBOX = Outbox()


@dataclass(frozen=True, repr=False)
class State(Device):
    """A device's secret and ledger, with the user's consent and the reports that wait."""

    consent: bool = False
    outbox: Outbox = _EMPTY_OUTBOX

    def withdrawn(self) -> Self:
        return replace(self, consent=False, outbox=self.outbox.withdraw())


class Store(Protocol):
    """`load`, `save` and `agree` are called under `lock`."""

    def lock(self) -> AbstractContextManager[object]:
        """Raises `Reentered` if this thread has it already."""

    def load(self) -> State | None: ...

    def save(self, state: State) -> None:
        """Return only once the state would survive a power cut."""

    def agree(self) -> None:
        """End a withdrawal. It is called once a state with consent has been saved."""

    def withdraw(self) -> None:
        """Make `load` give a withdrawn state until `agree`. It needs no lock and no free space."""


class MemoryStore:
    def __init__(self, state: State | None = None) -> None:
        self._state, self._withdrawn = state, False
        self._lock = threading.Lock()

    @contextmanager
    def lock(self) -> Iterator[None]:
        with not_reentered(self), self._lock:
            yield

    def load(self) -> State | None:
        return self._state.withdrawn() if self._state and self._withdrawn else self._state

    def save(self, state: State) -> None:
        self._state = state

    def agree(self) -> None:
        self._withdrawn = False

    def withdraw(self) -> None:
        self._withdrawn = True
