"""Opening the SQLite file, checking its format, and translating its errors."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hushcount.errors import Error

APPLICATION_ID = 0x68757368  # "hush"
FORMAT = 2
BUSY_SECONDS = 30

FilePath = str | os.PathLike[str]


class DatabaseError(Error):
    """The collector's database cannot be used. Nothing in it was changed."""

    code = "database"


class Connection:
    """A connection that threads may share. It never creates a file."""

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.lock = threading.RLock()
        # Not mode=ro, which could not undo a commit that a kill cut short.
        uri = f"{Path(path).absolute().as_uri()}?mode=rw"
        with self._translating_errors():
            self._sqlite = sqlite3.connect(
                uri, timeout=BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False
            )

    def run(self, statement: str, *values: object) -> list[Any]:
        """All the rows at once, so that a slow reader never holds up a writer."""
        with self.lock, self._translating_errors():
            return self._sqlite.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits at its end, or rolls back on any error."""
        with self.lock, self._translating_errors(), self._sqlite:
            self.run("BEGIN IMMEDIATE")
            yield

    def format(self) -> int:
        """Refuses a file that is not a collector's, or is from a later release."""
        if self.run("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise DatabaseError(f"{self.path}: is not a collector's database")
        version: int = self.run("PRAGMA user_version")[0][0]
        if version > FORMAT:
            raise DatabaseError(f"{self.path}: has format {version}; upgrade hushcount to read it")
        return version

    def damaged(self) -> DatabaseError:
        return DatabaseError(
            f"{self.path}: is damaged, or was copied in the middle of a write; "
            "copy it again, with its -journal file if there is one"
        )

    def close(self) -> None:
        with self.lock:
            self._sqlite.close()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as cause:
            if getattr(cause, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
                raise self.damaged() from None
            problem = f"{self.path}: cannot be used as a collector's database: {cause}"
            raise DatabaseError(problem) from None
