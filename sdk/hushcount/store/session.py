"""Transactions on a store: each change locks it, loads the state, and saves a new one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from hushcount.core.coins import SECRET_BYTES, Coins
from hushcount.core.frozen import replace
from hushcount.core.report import END_OF_TIME
from hushcount.delivery.outbox import Outbox
from hushcount.errors import ClockError, StoreClosedError, StoreError
from hushcount.plans.plan import Plan
from hushcount.platforms.reentry import Reentered
from hushcount.store import file, padding
from hushcount.store.state import MemoryStore, State, Store

Clock = Callable[[], float]
OutboxEdit = Callable[[Outbox], Outbox]


class Session:
    """The base class of `Client`. It reads and writes the store, and never sees a true value."""

    plan: Plan
    _store: Store
    _clock: Clock
    _secret: bytes | None  # None once closed
    _unsaved: list[OutboxEdit]  # Until they are saved, they are applied to each state loaded.

    def _begin(self, store: Store, plan: Plan, clock: Clock, coins: Coins) -> None:
        self.plan, self._store, self._clock, self._unsaved = plan, store, clock, []
        with store.lock():
            state = store.load()
            if state is None:
                state = State(coins(SECRET_BYTES))
                self._save(state)
        self._secret = state.secret

    def close(self) -> None:
        self._secret = None

    def _open_secret(self) -> bytes:
        if (secret := self._secret) is None:
            raise StoreClosedError(file.CLOSED)
        return secret

    def _now(self) -> int:
        try:
            now = self._clock()
            if 0 <= now < END_OF_TIME:
                return int(now)
        except (TypeError, ValueError, ArithmeticError):
            pass
        raise ClockError("the clock must give Unix seconds from 1970 to 9999")

    def _load(self, edits: Sequence[OutboxEdit]) -> tuple[State, State]:
        """The stored state, and the same with these edits."""
        stored = self._store.load() if self._secret else None
        if stored is None or stored.secret != self._secret:
            self.close()
            raise StoreClosedError(file.CLOSED)
        state = stored
        for edit in edits:
            state = replace(state, outbox=edit(state.outbox))
        return stored, state

    def _save(self, state: State) -> None:
        if type(self._store) is not MemoryStore:  # Only a file has a size to hide.
            state = padding.reserve(state, self.plan, self._now())
        self._store.save(state)

    def _read(self) -> State:
        with ExitStack() as held:
            with suppress(Reentered):  # The file is whole at every moment of the interrupted call.
                held.enter_context(self._store.lock())
            return self._load(self._unsaved[:])[1]

    @contextmanager
    def _transaction(self) -> Iterator[tuple[State, Callable[[State], None]]]:
        """The state, under the lock, and a call that makes a changed one durable."""
        with self._store.lock():
            edits = self._unsaved[:]
            stored, state = self._load(edits)

            def save(changed: State) -> None:
                if changed != stored:
                    self._save(changed)
                del self._unsaved[: len(edits)]

            yield state, save
        if self._unsaved and self._unsaved[-1] not in edits:  # A signal handler added it meanwhile.
            with suppress(StoreError):
                self._save_edits()

    def _save_edits(self) -> State:
        with self._transaction() as (state, save):
            save(state)
        return state

    def _edit_outbox(self, edit: OutboxEdit) -> Outbox:
        self._unsaved.append(edit)
        try:
            return self._save_edits().outbox
        except Reentered:
            return self._read().outbox
