"""A listening socket that never runs out of file descriptors.

When it is full, a new connection replaces the longest idle one from the address that has the
most connections. This is below TLS and HTTP, so it covers a connection
that stalls at any stage of either.
"""

import os
import socket
import sys
import time
from contextlib import suppress
from typing import Any

from hushcount.collector import limits
from hushcount.errors import InputError

MAX_CONNECTIONS = 4096
_SPARE_DESCRIPTORS = 128  # for the database, downloads, and modules that load late


class _Connection(socket.socket):
    listener: "Listener"
    sender: bytes
    used: float

    def recv(self, *arguments: Any) -> bytes:
        self.used = time.monotonic()
        return super().recv(*arguments)

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        self.used = time.monotonic()
        return super().recv_into(*arguments, **options)

    def send(self, *arguments: Any) -> int:
        self.used = time.monotonic()
        return super().send(*arguments)

    def close(self) -> None:
        self.listener.forget(self)
        super().close()


class Listener(socket.socket):
    """For asyncio's own loop, which calls `accept`."""

    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        self._room = _room()
        self._open: dict[bytes, set[_Connection]] = {}
        self._count = 0

    def accept(self) -> tuple[socket.socket, Any]:
        if self._count >= self._room + _SPARE_DESCRIPTORS // 2:
            raise BlockingIOError  # until the loop has closed those that were hung up on
        accepted, address = super().accept()
        connection = _Connection(fileno=accepted.detach())
        connection.listener, connection.used = self, time.monotonic()
        connection.sender = limits.tag(address[0])
        if self._count >= self._room and self._open:
            busiest = max(self._open.values(), key=len)
            idle = min(busiest, key=lambda each: each.used)
            self._unlist(idle)
            with suppress(OSError):
                idle.shutdown(socket.SHUT_RDWR)
        self._open.setdefault(connection.sender, set()).add(connection)
        self._count += 1
        return connection, address

    def forget(self, connection: _Connection) -> None:
        if connection.fileno() >= 0:
            self._count -= 1
            self._unlist(connection)

    def _unlist(self, connection: _Connection) -> None:
        from_sender = self._open.get(connection.sender, set())
        from_sender.discard(connection)
        if not from_sender:
            self._open.pop(connection.sender, None)


def listen(host: str, port: int) -> Listener:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = Listener(socket.create_server((host, port), family=family, backlog=2048))
    except (OSError, TypeError) as cause:
        code = getattr(cause, "errno", None) or 0
        why = os.strerror(code) if code > 0 else "no such host"
        raise InputError(f"cannot listen on {host} port {port}: {why}") from None
    # Connections inherit this. asyncio sets it only on its own sockets; without it, each answer's
    # body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _room() -> int:
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if most == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    return max(1, min(most - _SPARE_DESCRIPTORS, MAX_CONNECTIONS))
