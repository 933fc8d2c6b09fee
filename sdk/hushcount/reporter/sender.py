"""The app's address or uploader, and one upload through it."""

import os
from typing import TYPE_CHECKING

from hushcount.delivery import address
from hushcount.delivery.uploader import Uploader
from hushcount.errors import InputError

if TYPE_CHECKING:
    from hushcount.client import Client
    from hushcount.delivery.upload import FlushResult


class Sender:
    def __init__(
        self, url: str | Uploader, token: str | None, ca_bundle: str | os.PathLike[str] | None
    ) -> None:
        if isinstance(url, Uploader):
            if token or ca_bundle:
                raise InputError("token and ca_bundle are for an address; an uploader has its own")
        else:
            address.check_url(url)
        if not isinstance(token, str | None):
            raise InputError("token must be text")
        address.check_bundle(ca_bundle)
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        address.checked_headers(self._headers)
        self._url = url
        self._ca_bundle = ca_bundle and os.path.abspath(ca_bundle)

    def send(self, client: "Client", force: bool, timeout: float) -> "FlushResult | None":
        """Upload all that is queued. None if no contact was tried."""
        result = client.flush(
            self._url,
            at_once=True,
            force=force,
            headers=self._headers,
            ca_bundle=self._ca_bundle,
            timeout=timeout,
        )
        return None if result.status in ("idle", "no_consent", "waiting") else result
