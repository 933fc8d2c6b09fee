"""The user's choice, in a small plain file beside the store. Nothing else decides it.

It needs no key and no lock, so an app can read it at launch and a withdrawal never waits.

    missing or empty    the user has not been asked; a new file is empty for a moment
    one byte            they declined; cutting a file short needs no free space
    agreement, outbox   they agreed; each is 8 bytes

Each new agreement gets a random id, and all that is collected bears that id. So whatever came
before a withdrawal is dropped, even by a process that only looks after the user has agreed again.
`outbox` is the id under which the store's queued reports were made.

Stores of earlier releases have no such file. Until they get one, their own flag stands in.
"""

import os
from contextlib import suppress
from typing import NamedTuple

from hushcount.platforms import disk

SUFFIX = ".consent"
FORMAT_1_PERIODS = ".running"
OPEN_PERIODS = (".open0", ".open1", ".metrics", FORMAT_1_PERIODS, FORMAT_1_PERIODS + ".tmp")
"""The suffixes of the reporter's files. They hold true values, so none outlasts consent."""

_ID_BYTES = 8
_EARLIER_ID = b"format-1"


class Consent(NamedTuple):
    agreement: bytes
    """Empty if the user declined."""
    outbox: bytes


def read(store: str) -> Consent | None:
    data = disk.read(store + SUFFIX, 2 * _ID_BYTES)
    if not data:
        return None
    agreement, outbox = data[:_ID_BYTES], data[_ID_BYTES:]
    return Consent(agreement if any(agreement[1:]) else b"", outbox)


def in_force(store: str) -> bytes | None:
    """The agreement's id. Empty if the user declined, and None if they have not been asked."""
    if found := read(store):
        return found.agreement
    # The earlier release kept this file while there was consent. `adopt` has the last word.
    if os.path.exists(store + FORMAT_1_PERIODS) and _unmarked(store):
        return _EARLIER_ID
    return None


def adopt(store: str, agreed: bool) -> None:
    """Go by the store's own flag, if it is from before there was a file of consent."""
    if read(store):
        return
    if agreed:
        agree(store, _EARLIER_ID)
        sync(store)
    else:
        wipe_open_periods(store)


def _unmarked(store: str) -> bool:
    return os.path.exists(store) and not disk.is_marked(store)


def new_id() -> bytes:
    return os.urandom(_ID_BYTES)


def agree(store: str, agreement: bytes, *, keep_outbox: bool = False) -> None:
    """Begin a new agreement, unless one is in force. Only `sync` makes it survive a power cut."""
    before = read(store)
    if before and before.agreement:
        return
    keep_outbox = keep_outbox or (before is None and _unmarked(store))
    disk.overwrite(store + SUFFIX, agreement + (agreement if keep_outbox else bytes(_ID_BYTES)))


def withdraw(store: str) -> None:
    """Only `sync` makes it survive a power cut."""
    try:
        disk.truncate(store + SUFFIX, 1)
    except OSError:
        if read(store) or not os.path.exists(store):
            raise
        disk.mark(store)  # There is no room even for a new file, so the store's flag is cleared.
    with suppress(PermissionError):  # On Windows another process may have one open. It retries.
        wipe_open_periods(store)


def wipe_open_periods(store: str) -> None:
    for suffix in OPEN_PERIODS:
        disk.unlink(store + suffix)


def note_outbox(store: str, agreement: bytes) -> None:
    """Say which agreement the outbox is of. After a withdrawal, zeros fill the gap."""
    with open(store + SUFFIX, "r+b") as file:
        file.seek(_ID_BYTES)
        file.write(agreement)
    sync(store)


def sync(store: str) -> None:
    disk.sync(store + SUFFIX)
    disk.sync_name(store)
