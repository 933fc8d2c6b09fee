"""Finding and opening the store, which may wait as long as a keyring's prompt stays up."""

import os
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING

from hushcount import errors, keys
from hushcount.plans.plan import Plan

if TYPE_CHECKING:
    from hushcount.reporter.reporter_client import ReporterClient

FIRST_RETRY_SECONDS = 25.0
MAX_RETRY_SECONDS = 3600.0

_PERMANENT = (
    errors.UnsupportedError,
    errors.KeyLostError,
    errors.WrongKeyError,
    errors.StoreDamagedError,
    errors.StoreTooNewError,
)
_UNREADABLE = (
    errors.KeyLostError,
    errors.KeyUnavailableError,
    errors.WrongKeyError,
    errors.StoreDamagedError,
)


class StoreLoader:
    def __init__(
        self, app_id: str, plan: Plan, key: keys.Provider | None, path: str | None
    ) -> None:
        self.plan = plan
        self._app_id, self._key, self._path = app_id, key, path
        self._hopeless = False
        self._retry, self._retry_at = FIRST_RETRY_SECONDS, 0.0

    def path(self) -> str:
        if self._path is None:
            self._path = os.path.realpath(keys.state_path(self._app_id))
        return self._path

    @property
    def due(self) -> bool:
        """Whether to try now. A locked keyring may prompt at each try, so they grow rarer."""
        return not self._hopeless and monotonic() >= self._retry_at

    def retry_now(self) -> None:
        self._retry_at = 0.0

    def open(
        self, clock: Callable[[], float], on_erase: Callable[[], None] | None
    ) -> "ReporterClient":
        """With `on_erase`, a store that cannot be read is replaced."""
        try:
            client = self._open(clock, on_erase)
        except Exception as cause:
            self._hopeless = isinstance(cause, _PERMANENT)
            self._retry_at = monotonic() + self._retry
            self._retry = min(2 * self._retry, MAX_RETRY_SECONDS)
            raise
        self._hopeless, self._retry, self._retry_at = False, FIRST_RETRY_SECONDS, 0.0
        return client

    def _open(
        self, clock: Callable[[], float], on_erase: Callable[[], None] | None
    ) -> "ReporterClient":
        from hushcount.reporter.reporter_client import ReporterClient  # `start` does not wait.

        provider = self._key or keys.platform(self._app_id)
        try:
            return ReporterClient.open(self.path(), self.plan, key=provider, clock=clock)
        except _UNREADABLE as cause:
            if not on_erase or isinstance(cause, errors.UnsupportedError):
                raise
        provider.create()  # A keyring that is only locked fails here, and the store stays.
        ReporterClient.erase(self.path())
        on_erase()
        return ReporterClient.open(self.path(), self.plan, key=provider, clock=clock)
