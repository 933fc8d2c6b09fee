"""The user's consent as one process sees it: the file, and a withdrawal that it could not save."""

import os
from contextlib import suppress

from hushcount.errors import Error
from hushcount.platforms import disk
from hushcount.reporter.status import Log
from hushcount.reporter.store_loader import StoreLoader
from hushcount.store import consent


class Choice:
    """Any thread may call it. Only `settle` and `adopt` wait for the disk."""

    def __init__(self, loader: StoreLoader, log: Log) -> None:
        self._loader, self._log = loader, log
        self._last: consent.Consent | None = None
        self._withdrawing = self._unsynced = False
        self.known = False
        """Whether the file could be read, or was found to be missing."""
        with log.attempt("consent"), disk.as_store_errors(path := loader.path()):
            # The earlier release kept this file for just as long as there was consent.
            if os.path.exists(path + consent.FORMAT_1_PERIODS) and os.path.exists(path):
                self.adopt(not disk.is_marked(path))

    def read(self) -> consent.Consent | None:
        """None if the user has not been asked. If the file cannot be read, what it last held."""
        if self._withdrawing:
            return consent.Consent(b"", b"")
        with suppress(OSError, Error):
            self._last, self.known = consent.read(self._loader.path()), True
        return self._last

    def agreement(self) -> bytes:
        found = self.read()
        return found.agreement if found else b""

    def choose(self, agreed: bool) -> None:
        """An agreement that cannot be saved does not count. A withdrawal holds all the same."""
        self._withdrawing = self._withdrawing or not agreed
        with self._log.attempt("consent"), disk.as_store_errors(path := self._loader.path()):
            self._withdraw(path)
            if agreed:
                consent.agree(path)
        self._unsynced = True

    def adopt(self, agreed: bool) -> None:
        """Write down the consent of a store from before there was such a file."""
        if agreed and not self.read():
            consent.agree(self._loader.path(), keep_outbox=True)
            self._unsynced = True

    def settle(self) -> None:
        """Make the last choice survive a power cut."""
        if self._unsynced:
            self._unsynced = False
            with self._log.attempt("consent"), disk.as_store_errors(path := self._loader.path()):
                try:
                    self._withdraw(path)
                    consent.sync(path)
                except OSError:
                    self._unsynced = True
                    raise

    def _withdraw(self, path: str) -> None:
        if self._withdrawing:
            consent.withdraw(path)
            self._withdrawing = False
