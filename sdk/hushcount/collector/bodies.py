"""Reading uploads' bodies within bounds of size, time and memory."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from hushcount import backend

SECONDS = 120
MAX_HELD_BYTES = 256 << 20


@dataclass(eq=False)
class Body:
    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    began: float = field(default_factory=time.monotonic)


class Bodies:
    """All request bodies that are in memory. Use it only from the event loop's thread."""

    def __init__(self) -> None:
        self._held = 0
        self._arriving: dict[Body, asyncio.Timeout] = {}

    @contextmanager
    def hold(self) -> Iterator[Body]:
        """A body that counts against the bound until it has been answered."""
        body = Body()
        try:
            yield body
        finally:
            self._release(body)

    async def read(self, body: Body, stream: AsyncIterator[bytes]) -> bytes:
        try:
            async with asyncio.timeout(SECONDS) as self._arriving[body]:
                async for chunk in stream:
                    if body not in self._arriving:
                        break
                    body.chunks.append(chunk)
                    body.size += len(chunk)
                    self._held += len(chunk)
                    if body.size > backend.MAX_BODY_BYTES:
                        raise HTTPException(413, backend.TOO_LONG)
                    self._make_room()
        except (TimeoutError, ClientDisconnect):
            self._arriving.pop(body, None)
        finally:
            whole = self._arriving.pop(body, None)
        if not whole:
            raise HTTPException(408, "the body did not arrive in time", {"Connection": "close"})
        body.chunks = [b"".join(body.chunks)]
        return body.chunks[0]

    def _make_room(self) -> None:
        """Drop the body that has held the most memory for longest, and not the newest."""
        now = time.monotonic()
        while self._held > MAX_HELD_BYTES and self._arriving:
            worst = max(self._arriving, key=lambda body: body.size * (now - body.began))
            self._release(worst)
            if not (timeout := self._arriving.pop(worst)).expired():
                timeout.reschedule(0)

    def _release(self, body: Body) -> None:
        self._held -= sum(map(len, body.chunks))
        body.chunks = []
