"""The user's consent as one process sees it: the file, and its own choices on their way there."""

import os
from contextlib import suppress

from hushcount.errors import Error
from hushcount.platforms import disk
from hushcount.reporter.status import Log
from hushcount.reporter.store_loader import StoreLoader
from hushcount.store import consent


class Choice:
    """Any thread may call it, but only one calls `write`. `current` and `choose` do no I/O."""

    def __init__(self, loader: StoreLoader, log: Log) -> None:
        self._loader, self._log = loader, log
        self._choices: list[bytes] = []  # an agreement's id, or nothing for a withdrawal
        self._written = 0
        self._seen: tuple[int, bytes | None] = 0, None  # the file, after so many were written
        self.known = False
        """Whether the file could be read, or was found to be missing."""
        with log.attempt("consent"), disk.as_store_errors(path := loader.path()):
            # The earlier release kept this file for just as long as there was consent.
            if os.path.exists(path + consent.FORMAT_1_PERIODS) and os.path.exists(path):
                self.adopt(not disk.is_marked(path))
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
            written, found = self._written, consent.read(self._loader.path())
            self._seen, self.known = (written, found.agreement if found else None), True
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
            consent.sync(path)

    def adopt(self, agreed: bool) -> None:
        """Write down the consent of a store from before there was such a file."""
        if agreed and self.refresh() is None:
            consent.agree(self._loader.path(), consent.new_id(), keep_outbox=True)
            consent.sync(self._loader.path())

    def leave_to_parent(self) -> None:
        self._written = len(self._choices)

    def _agree(self, path: str, agreement: bytes) -> None:
        try:
            consent.agree(path, agreement)
        except OSError:  # To write it later could undo another process's withdrawal.
            self._log.loss("the user's agreement could not be saved, so it does not count")
