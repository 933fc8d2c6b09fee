"""Where random bytes come from.

Permanent coins are a function of the device secret, so that no crash or race can draw a second
permanent response. Instantaneous coins come from the operating system for each report. Nothing is
buffered between reports, so forks share none.
"""

import hmac
from collections.abc import Callable
from functools import lru_cache
from os import urandom

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

Coins = Callable[[int], bytes]
"""Returns the next so many bytes of a stream."""

SECRET_BYTES = 32
TAG_BYTES = 16
_FRESH_CIPHER = AESGCM(urandom(32))
_zeros = lru_cache(maxsize=8)(bytes)
_ZERO_COUNTER = modes.CTR(bytes(16))


def fresh(count: int) -> bytes:
    """Coins that were never used before."""
    if count <= 512:
        return urandom(count)
    # Past that, a cipher beats the kernel. GCM encrypts in counter mode, and masks its 16-byte tag
    # with one more block of key stream. The counter starts from 128 new and secret bits at each
    # call, so forks, which share the key, still share no coins.
    return _FRESH_CIPHER.encrypt(urandom(16), _zeros(count - 16), None)


def frame(purpose: str, *parts: bytes) -> bytes:
    """Join a purpose and its inputs, each behind its length, so that no two inputs collide."""
    label = b"hushcount/1 " + purpose.encode()
    return b"".join([len(part).to_bytes(4) + part for part in (label, *parts)])


def derive(secret: bytes, purpose: str, *parts: bytes) -> bytes:
    """32 bytes that depend on a secret, a purpose and its inputs."""
    return hmac.digest(secret, frame(purpose, *parts), "sha256")


def stream(key: bytes) -> Coins:
    """The AES-256-CTR key stream of a 32-byte key."""
    update = Cipher(algorithms.AES(key), _ZERO_COUNTER).encryptor().update
    return lambda count: update(bytes(count))


def lot(secret: bytes, purpose: str, about: bytes) -> int:
    """A 64-bit number, fixed for a device, that picks its view, a group's metric or its windows."""
    return int.from_bytes(derive(secret, purpose, about)[:8])


def seed_coins(secret: bytes, fingerprint: bytes) -> Coins:
    """The coins of a device's OLH seed or cohort."""
    return stream(derive(secret, "seed", fingerprint))


def permanent_coins(secret: bytes, fingerprint: bytes, canonical: bytes) -> Coins:
    """The coins of one value's permanent response."""
    return stream(derive(secret, "permanent", fingerprint, canonical))


def memo_tag(secret: bytes, fingerprint: bytes, canonical: bytes) -> bytes:
    """The key under which the store keeps a value's permanent response."""
    return derive(secret, "tag", fingerprint, canonical)[:TAG_BYTES]
