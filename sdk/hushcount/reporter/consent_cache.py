"""The user's consent as this process last read it, with any choices that are not yet saved."""

from contextlib import suppress

from hushcount.errors import Error
from hushcount.platforms import disk
from hushcount.reporter.status import Log
from hushcount.reporter.store_loader import StoreLoader
from hushcount.store import consent


class ConsentCache:
    """Any thread may call it, but only one calls `write`. `current` and `choose` do no I/O."""

    def __init__(self, loader: StoreLoader, log: Log) -> None:
        self._loader, self._log = loader, log
        self._choices: list[bytes] = []  # an agreement's id, or nothing for a withdrawal
        self._written = self._before_erase = 0
        self._seen: tuple[int, bytes | None] = 0, None  # the file, after so many were written
        self.known = False
        """Whether the file could be read, or was found to be missing."""
        self.refresh()

    def current(self) -> bytes | None:
        """The agreement in force. Empty if the user declined, and None if they were not asked."""
        written, found = self._seen
        for choice in self._choices[written:]:
            found = choice and (found or choice)
        return found

    @property
    def unwritten(self) -> bool:
        return self._written < len(self._choices)

    def refresh(self) -> bytes | None:
        """As `current`, after another look at the file, which any process may have changed."""
        with suppress(OSError, Error):
            written, found = self._written, consent.in_force(self._loader.path())
            self._seen, self.known = (written, found), True
        return self.current()

    def choose(self, agreed: bool) -> None:
        self._choices.append(consent.new_id() if agreed else b"")

    def write(self) -> None:
        """A withdrawal holds in this process until it can be written, however long that takes."""
        with self._log.attempt("consent"), disk.as_store_errors(path := self._loader.path()):
            while self.unwritten:
                if agreement := self._choices[self._written]:
                    self._agree(path, agreement)
                else:
                    consent.withdraw(path)
                self._written += 1
            self.refresh()
            consent.sync(path)

    def expect_erase(self) -> None:
        self._before_erase = len(self._choices)

    def after_erase(self) -> None:
        """What the user chose since `expect_erase` was meant for the new store."""
        self._choices += self._choices[self._before_erase :]

    def leave_to_parent(self) -> None:
        self._written = len(self._choices)

    def _agree(self, path: str, agreement: bytes) -> None:
        try:
            consent.agree(path, consent.in_force(path) or agreement)
        except OSError:  # To write it later could undo another process's withdrawal.
            self._log.loss("the user's agreement could not be saved, so it does not count")
