"""The interface of a key provider, and `Raw`, which takes the key as bytes."""

from typing import Protocol

from hushcount.errors import InputError

KEY_BYTES = 32


class Provider(Protocol):
    """Gives a store its key. Both calls are made under that store's lock."""

    def create(self) -> tuple[bytes, bytes]:
        """Return a 32-byte key and its handle. Called only when no store exists.

        The handle, at most 1,024 bytes, is kept unencrypted in the store's header: a wrapped key,
        say, or the name of a keyring entry.
        """

    def unlock(self, handle: bytes) -> bytes:
        """Return the key for a handle, and never make one.

        Raises `KeyLostError` if it is gone for good, `KeyUnavailableError` if only for now.
        """


def check_provider(key: object) -> None:
    if not (hasattr(key, "create") and hasattr(key, "unlock")):
        raise InputError("key must be a provider: keys.platform(app_id) or keys.Raw(key)")


class Raw:
    """A key of 32 random bytes that the app keeps safe by its own means."""

    def __init__(self, key: bytes) -> None:
        if not isinstance(key, bytes | bytearray) or len(key) != KEY_BYTES:
            raise InputError("a raw key is exactly 32 bytes, such as secrets.token_bytes(32) gives")
        self._key = bytes(key)

    def create(self) -> tuple[bytes, bytes]:
        """The key, with an empty handle."""
        return self._key, b""

    def unlock(self, handle: bytes) -> bytes:
        """The key, whatever the handle."""
        return self._key

    def __repr__(self) -> str:
        return "Raw(<secret>)"
