"""Detects a call that interrupts another on the same thread, as a signal handler does."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hushcount.errors import StoreBusyError


class Reentered(StoreBusyError):
    """The interrupted call holds the lock, and cannot go on until this one returns."""


_entered: set[tuple[int, object]] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_entered.clear)


@contextmanager
def not_reentered(lock: object) -> Iterator[None]:
    """Keep a thread from waiting on a lock that it holds itself."""
    holder = threading.get_ident(), lock
    if holder in _entered:
        raise Reentered(
            "this call interrupted another on the same thread, as a signal handler does; "
            "make it after that one returns"
        )
    try:
        _entered.add(holder)
        yield
    finally:
        _entered.discard(holder)
