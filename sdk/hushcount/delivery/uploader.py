"""The `Uploader` interface, and how an HTTP response becomes a receipt or a failure."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from hushcount.delivery.receipt import Receipt

CONTENT_TYPE = "application/octet-stream"
"""The `Content-Type` of what an uploader is given."""

FailureKind = Literal[
    "unreachable",
    "timeout",
    "untrusted",
    "busy",
    "refused",
    "no_receipt",
    "bad_proxy",
    "proxy_refused",
]


class Response(NamedTuple):
    """A server's answer. Of its headers, only Retry-After and Date are read."""

    status: int
    body: bytes = b""
    headers: Mapping[str, str] = {}


class Uploader(ABC):
    """Carries bytes to a server. Batching, receipts and back-off stay with the client."""

    @abstractmethod
    def post(self, body: bytes) -> Response:
        """Send one request, and follow no redirect. Raise `OSError` if there is no answer."""

    def connect(self) -> None:  # noqa: B027
        """Optional: do what is slow before a `post`. Consent is checked again after it."""

    def close(self) -> None:  # noqa: B027
        """Optional: close the connection. Called at the end of each upload."""


class Failure(Exception):
    """A failed upload. `flush` catches it and returns a `FlushResult`."""

    def __init__(self, kind: FailureKind, http_status: int | None = None, wait: float = 0) -> None:
        self.kind: FailureKind = kind
        self.http_status = http_status
        self.retry_after = wait


def receipt_in(response: Response, now: int) -> Receipt:
    """The answer's receipt, or the failure that it stands for."""
    status = response.status
    if status == 200:
        if (receipt := Receipt.from_json(response.body)) is None:
            raise Failure("no_receipt", status)
        return receipt
    headers = {name.lower(): value for name, value in response.headers.items()}
    wait = _retry_after(headers.get("retry-after", ""), headers.get("date", ""), now)
    if status in (408, 429) or status >= 500:
        raise Failure("no_receipt" if status == 511 else "busy", status, wait)
    raise Failure("refused" if status >= 400 else "no_receipt", status, wait)


def _retry_after(text: str, date: str, now: int) -> float:
    """Seconds. A date is measured from the server's own, since the device's clock may be wrong."""
    from email.utils import mktime_tz, parsedate_tz  # Slow to import, and seldom needed.

    if re.fullmatch("[0-9]+", text.strip()):
        return float(text.strip().lstrip("0")[:12] or 0)
    with suppress(ValueError, OverflowError):
        if until := parsedate_tz(text):
            since = parsedate_tz(date)
            return max(0, mktime_tz(until) - (mktime_tz(since) if since else now))
    return 0
