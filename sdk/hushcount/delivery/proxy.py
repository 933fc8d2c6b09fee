"""The system's HTTP proxy, and a tunnel through it. TLS then runs inside, from end to end."""

import os
import socket
from base64 import b64encode
from dataclasses import dataclass
from http.client import HTTPResponse
from urllib.parse import unquote_to_bytes
from urllib.request import getproxies, proxy_bypass

from hushcount.delivery.address import Address, is_loopback, split
from hushcount.delivery.uploader import Failure
from hushcount.errors import InputError


@dataclass(frozen=True, repr=False)
class Proxy:
    address: Address
    credentials: str
    """`user:password`, percent-encoded, or empty."""

    def tunnel(self, sock: socket.socket, target: Address) -> None:
        """Not http.client's tunnel, which hides the status and, in 3.11, misspells IPv6."""
        request = f"CONNECT {target.authority} HTTP/1.1\r\nHost: {target.authority}\r\n"
        if self.credentials:
            user, _, password = self.credentials.partition(":")
            basic = b64encode(unquote_to_bytes(os.fsencode(f"{user}:{password}"))).decode()
            request += f"Proxy-Authorization: Basic {basic}\r\n"
        sock.sendall(f"{request}\r\n".encode())
        with HTTPResponse(sock) as answer:
            answer.begin()
        if not 200 <= answer.status < 300:
            raise Failure("proxy_refused", answer.status)


def proxy_for(target: Address) -> Proxy | None:
    """None if the connection is to be direct. This can wait on a look-up, on Windows."""
    if is_loopback(target.host):
        return None
    settings = getproxies()
    setting = settings.get("https", settings.get("all", "")).strip()
    # NO_PROXY may give an IPv6 address with brackets or without.
    if not setting or proxy_bypass(target.authority) or proxy_bypass(target.host):
        return None
    scheme, _, rest = setting.rpartition("://")
    credentials, _, host_and_port = rest.rpartition("@")
    if scheme.lower() not in ("http", ""):
        raise Failure("bad_proxy")
    try:
        return Proxy(split(f"http://{host_and_port}"), credentials)
    except InputError:
        raise Failure("bad_proxy") from None
