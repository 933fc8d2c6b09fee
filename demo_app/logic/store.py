"""The window's side of the store: consent, the ledger, "send now", and what to offer if it fails.

It has a reporter of its own, which is paused, so that looking at the app is not a field test.
"""

import enum
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import hushcount
from demo_app.logic import journal
from demo_app.logic.host import APP_ID, Host, Lane, describe, ignore
from demo_app.logic.keys import Keys, NoKeyringError, PassphraseError
from demo_app.logic.launcher import Order
from hushcount import Client, Plan, Privacy, Report, Reporter, errors, testing

FIELD, PRACTICE, UNSAVED = "field.bin", "practice.bin", "unsaved.bin"
TRIES = 3
"""Failed tries at a key, after which the tester may give up on it."""


class Status(enum.Enum):
    OPENING = enum.auto()
    OPEN = enum.auto()
    NO_KEYRING = enum.auto()
    PASSPHRASE = enum.auto()
    LOCKED = enum.auto()
    STUCK = enum.auto()
    KEY_LOST = enum.auto()
    DAMAGED = enum.auto()
    TOO_NEW = enum.auto()
    FAILED = enum.auto()


_CAUSES = {
    NoKeyringError: Status.NO_KEYRING,
    PassphraseError: Status.PASSPHRASE,
    errors.UnsupportedError: Status.FAILED,
    errors.KeyUnavailableError: Status.LOCKED,
    errors.KeyLostError: Status.KEY_LOST,
    errors.WrongKeyError: Status.KEY_LOST,
    errors.StoreDamagedError: Status.DAMAGED,
    errors.StoreTooNewError: Status.TOO_NEW,
}
# Not a store that should open later: erasing it would spend its budget again for nothing.
ERASABLE = {Status.OPEN, Status.PASSPHRASE, Status.STUCK, Status.KEY_LOST, Status.DAMAGED}


@dataclass(frozen=True)
class Snapshot:
    """What the screens show of the store, so that drawing never reads it."""

    privacy: Privacy
    queue: tuple[Report, ...]
    dropped: dict[str, int]
    trouble: str

    @classmethod
    def of(cls, stats: Reporter) -> "Snapshot | None":
        """None while the store is being opened."""
        status, client = stats.status(), stats.client
        if status.problem and (not client or isinstance(status.problem, errors.StoreError)):
            raise status.problem
        if not client:
            return None
        queue, dropped = client.pending(at_once=True), client.outbox().dropped
        return cls(client.privacy(), tuple(queue), dropped._asdict(), journal.trouble(status))


class Store:
    def __init__(self, host: Host, plan: Plan, url: str) -> None:
        self.plan, self.url = plan, url
        self.token = ""
        """For a collector that wants one. A secret, so it is kept only in memory."""
        self.keys = Keys()
        self.forgets = False
        """A session that forgets has a key that is kept nowhere, and so may upload nothing."""
        self.status, self.detail = Status.OPENING, ""
        self.stats: Reporter | None = None
        self.snapshot: Snapshot | None = None
        self.syncing = False
        self.lane, self._network = Lane("store", host.post), Lane("network", host.post)
        self._host = host
        self._opening = self._tries = 0
        self._started: Reporter | None = None  # Only the lane touches this.

    @property
    def path(self) -> Path:
        return self._host.folder / (UNSAVED if self.forgets else FIELD)

    @property
    def client(self) -> Client | None:
        return self.stats.client if self.stats and self.status is Status.OPEN else None

    @property
    def consent(self) -> bool:
        return bool(self.stats and self.status is Status.OPEN and self.stats.consent)

    def order(self) -> Order:
        url = None if self.forgets else self.url
        plan, token = self.plan.to_json(), self.token or None
        return Order(str(self.path), plan, url, token, self.keys.known, self._host.clock())

    def open(self, *, passphrase: str | None = None, forget: bool = False) -> None:
        self.keys, self.forgets = Keys.throwaway() if forget else Keys(passphrase), forget
        self.restart(erase=forget)

    def restart(self, *, erase: bool = False) -> None:
        """Start over with the present plan, address, token and key."""
        whole = erase and (self.forgets or self.status is not Status.STUCK)
        self.status, self.detail, self.stats, self.snapshot = Status.OPENING, "", None, None
        self._opening, self._tries, self.syncing = self._opening + 1, 0, False
        opening, order, plan, keys, path = (
            self._opening,
            self.order(),
            self.plan,
            self.keys,
            self.path,
        )

        def work() -> Reporter:
            self._close(keep=path)
            if whole:
                Client.erase(path)
            if erase:
                journal.erase(path)
            if erase and path.name == FIELD:
                Client.erase(self._host.folder / PRACTICE)
            stats = self._started = hushcount.start(
                APP_ID,
                plan,
                url=order.url,
                token=order.token,
                key=keys,
                path=path,
                clock=self._host.clock,
                paused=True,
                on_upload=partial(journal.Uploads.keep, path, journal.BY_WINDOW, self._host.clock),
            )
            if erase and not whole:
                stats.reset()  # It spares the store if that opens after all, or no new one could.
                stats.sync()
            while opening == self._opening and not (stats.client or stats.status().problem):
                time.sleep(0.005)
            return stats

        def done(stats: Reporter) -> None:
            if opening == self._opening:
                self.stats = stats
                self.look()

        self.lane.submit(work, done, partial(self._fail, opening))

    def erase(self) -> None:
        self.keys = Keys.throwaway() if self.forgets else Keys()
        self.restart(erase=True)

    def close(self) -> None:
        self._opening += 1
        self.lane.submit(self._close, ignore, ignore)
        self.lane.drain(3)

    def set_consent(self, consent: bool) -> None:
        if self.stats:
            self.stats.set_consent(consent)
            self.look()

    def sync(self) -> None:
        """A person asks: try the key again if need be, and send what is ready."""

        def done(outcome: object) -> None:
            if stats is self.stats:
                self.syncing = False
                self._tries += 1
                self.look()

        if not (stats := self.stats):
            self.restart()
        elif not self.syncing:
            self.syncing = True
            self._network.submit(partial(stats.sync, force=True), done, done)

    def look(self) -> None:
        """Take a new snapshot, which shows the service's work too."""

        def done(snapshot: Snapshot | None) -> None:
            if snapshot and stats is self.stats:
                self.status, self.detail, self.snapshot, self._tries = Status.OPEN, "", snapshot, 0

        if stats := self.stats:
            self.lane.submit(partial(Snapshot.of, stats), done, partial(self._fail, self._opening))

    def practice_opener(self, plan: Plan, *, erase: bool) -> Callable[[], Client]:
        """A job that opens the practice store with the same key provider."""
        if self.forgets:
            return partial(testing.memory_client, plan, clock=self._host.clock)
        path, keys = self._host.folder / PRACTICE, self.keys

        def job() -> Client:
            if erase:
                Client.erase(path)
            return Client.open(path, plan, key=keys, clock=self._host.clock)

        return job

    def _close(self, keep: Path | None = None) -> None:
        stats, self._started = self._started, None
        if stats:
            stats.close()
        if (unsaved := self._host.folder / UNSAVED) != keep and unsaved.exists():
            Client.erase(unsaved)
            journal.erase(unsaved)

    def _fail(self, opening: int, error: Exception) -> None:
        if opening != self._opening:
            return
        status = next((s for c, s in _CAUSES.items() if isinstance(error, c)), Status.FAILED)
        self.detail = "" if status is Status.PASSPHRASE else describe(error)
        if isinstance(error, errors.WrongKeyError) and self.keys.from_passphrase:
            status, self.detail = Status.PASSPHRASE, "That passphrase does not open the store."
        stuck = status is Status.LOCKED and self._tries >= TRIES
        self.status, self.snapshot = Status.STUCK if stuck else status, None
