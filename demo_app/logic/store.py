"""The field test's store: opening it, using it off the UI thread, and what to offer if it fails."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from demo_app.logic.host import Host, Lane, T, describe, ignore
from demo_app.logic.keys import Keys, NoKeyringError, PassphraseError
from hushcount import Client, Plan, Privacy, Report, errors, testing

FIELD, PRACTICE = "field.bin", "practice.bin"


class Status(enum.Enum):
    OPENING = enum.auto()
    OPEN = enum.auto()
    NO_KEYRING = enum.auto()
    PASSPHRASE = enum.auto()
    LOCKED = enum.auto()
    KEY_LOST = enum.auto()
    DAMAGED = enum.auto()
    TOO_NEW = enum.auto()
    FAILED = enum.auto()


_CAUSES = {
    NoKeyringError: Status.NO_KEYRING,
    PassphraseError: Status.PASSPHRASE,
    errors.KeyUnavailableError: Status.LOCKED,
    errors.KeyLostError: Status.KEY_LOST,
    errors.WrongKeyError: Status.KEY_LOST,
    errors.StoreDamagedError: Status.DAMAGED,
    errors.StoreTooNewError: Status.TOO_NEW,
}
# Never a store that may open later: erasing it would spend its budget again for nothing.
ERASABLE = {Status.OPEN, Status.PASSPHRASE, Status.KEY_LOST, Status.DAMAGED}


@dataclass(frozen=True)
class Snapshot:
    """What the screens show of the store, so that drawing never reads it."""

    consent: bool
    privacy: Privacy
    queue: tuple[Report, ...]
    dropped: dict[str, int]

    @classmethod
    def of(cls, client: Client) -> "Snapshot":
        queue, dropped = client.pending(at_once=True), client.outbox().dropped
        return cls(client.consent, client.privacy(), tuple(queue), dropped._asdict())


class Store:
    def __init__(self, host: Host, plan: Plan) -> None:
        self.lane = Lane("store", host.post)
        self.plan = plan
        self.keys = Keys()
        self.status = Status.OPENING
        self.detail = ""
        self.forgets = False
        """In a session that forgets, nothing is kept and so nothing may be uploaded."""
        self.client: Client | None = None
        self.snapshot: Snapshot | None = None
        self._host = host
        self._attempt = 0
        self._withdrawn = False

    @property
    def consent(self) -> bool:
        return self.snapshot is not None and self.snapshot.consent and not self._withdrawn

    def open(self, *, passphrase: str | None = None, forget: bool = False) -> None:
        if passphrase is not None:
            self.keys = Keys(passphrase)
        self.forgets = forget
        self._reopen(erase=False)

    def set_consent(self, consent: bool) -> None:
        """A withdrawal holds from the tap on. If it is not saved, each opening tries again."""
        self._withdrawn = not consent
        self.use(lambda client: client.set_consent(consent))

    def change_plan(self, plan: Plan) -> None:
        self.plan = plan
        self._reopen(erase=False)

    def erase(self) -> None:
        if self.status in ERASABLE:
            self.keys = Keys()
            self._reopen(erase=True)

    def opener(self, name: str, plan: Plan, *, erase: bool = False) -> Callable[[], Client]:
        """A job that opens one of the app's stores with the present key."""
        if self.forgets:
            return partial(testing.memory_client, plan, clock=self._host.clock)
        path, keys = self._host.folder / name, self.keys

        def job() -> Client:
            if erase:
                Client.erase(path)
            return Client.open(path, plan, key=keys, clock=self._host.clock)

        return job

    def use(
        self,
        work: Callable[[Client], T],
        done: Callable[[T], object] = ignore,
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        """Work on the open store, and take a new snapshot. The store's own errors close it."""
        client = self.client
        if client is None:
            return

        def finish(result: tuple[T, Snapshot]) -> None:
            if client is self.client:
                self.snapshot = result[1]
                done(result[0])

        def fail(error: Exception) -> None:
            if client is not self.client:
                return
            if failed is None or isinstance(error, errors.StoreError):
                self._fail(error)
            else:
                failed(error)

        self.lane.submit(lambda: (work(client), Snapshot.of(client)), finish, fail)

    def _reopen(self, *, erase: bool) -> None:
        self._close(Status.OPENING, "")
        self._attempt += 1
        attempt, opener = self._attempt, self.opener(FIELD, self.plan, erase=erase)
        erase_files, withdrawn = erase and not self.forgets, self._withdrawn

        def work() -> tuple[Client, Snapshot]:
            if erase_files:
                Client.erase(self._host.folder / PRACTICE)
            client = opener()
            if withdrawn:
                client.set_consent(False)
            return client, Snapshot.of(client)

        def done(result: tuple[Client, Snapshot]) -> None:
            if attempt == self._attempt:
                self.status, (self.client, self.snapshot) = Status.OPEN, result

        def failed(error: Exception) -> None:
            if attempt == self._attempt:
                self._fail(error)

        self.lane.submit(work, done, failed)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, errors.WrongKeyError) and self.keys.from_passphrase:
            self.keys = Keys()
            self._close(Status.PASSPHRASE, "That passphrase does not open the store.")
        else:
            status = next((s for c, s in _CAUSES.items() if isinstance(error, c)), Status.FAILED)
            self._close(status, "" if status is Status.PASSPHRASE else describe(error))

    def _close(self, status: Status, detail: str) -> None:
        self.status, self.detail, self.client, self.snapshot = status, detail, None, None
