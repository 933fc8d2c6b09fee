"""Validates upload URLs and headers. Error messages quote neither, since they may be secret."""

import ipaddress
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from hushcount.delivery.uploader import CONTENT_TYPE
from hushcount.errors import InputError

_URL = re.compile(r"[!-\[\]-~]{1,8192}")  # printable ASCII but for the space and the backslash
_HOST = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?|[0-9a-f.]*:[0-9a-f:.]*")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[ -~]*")
_RESERVED_HEADERS = re.compile(
    "(?i)host|connection|expect|upgrade|content-.*|(transfer|accept)-encoding"
)


BAD_BUNDLE = "ca_bundle must be the path of a readable file of PEM certificates"


class Address(NamedTuple):
    secure: bool
    host: str
    port: int
    target: str

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    """Decided without DNS, whose answer an attacker could control."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def split(url: object) -> Address:
    parts = port = None
    if isinstance(url, str) and _URL.fullmatch(url.strip()):
        with suppress(ValueError):
            parts, port = (split := urlsplit(url.strip())), split.port
    host = (parts and parts.hostname) or ""
    if not parts or parts.scheme not in ("http", "https") or not _HOST.fullmatch(host) or port == 0:
        raise InputError("the address must look like https://host/v1/reports, in ASCII, no spaces")
    if "@" in parts.netloc:
        raise InputError("the address must hold no name or password; give them in headers")
    secure = parts.scheme == "https"
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Address(secure, host, port or (443 if secure else 80), target)


def parse(url: object) -> Address:
    """An address that reports may be sent to."""
    where = split(url)
    if not where.secure and not is_loopback(where.host):
        raise InputError("plain http is only for localhost, 127.0.0.1 and [::1]; use https")
    return where


def check_url(url: str) -> None:
    """Raise InputError if `flush` would refuse this address. Nothing is looked up or sent."""
    parse(url)


def check_bundle(ca_bundle: object) -> None:
    """The file is parsed at the first connection, but a wrong path should raise at once."""
    named = isinstance(ca_bundle, str | os.PathLike) and os.path.isfile(ca_bundle)
    if ca_bundle is not None and not named:
        raise InputError(BAD_BUNDLE)


def checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(headers, Mapping | None):
        raise InputError("headers must be a dict of names and values")
    for name, value in (headers or {}).items():
        if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)):
            raise InputError("a header's name must be one word, such as Authorization")
        if not (isinstance(value, str) and _HEADER_VALUE.fullmatch(value)):
            raise InputError("a header's value must be a str of printable ASCII, on one line")
        if _RESERVED_HEADERS.fullmatch(name):
            raise InputError("flush sets Host and the headers that describe the body itself")
    return {"Content-Type": CONTENT_TYPE, **(headers or {})}
