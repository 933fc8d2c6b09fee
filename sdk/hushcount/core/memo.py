"""From a key to its permanent response: drawn once, remembered, and capped."""

from typing import NamedTuple

from hushcount.core import coins
from hushcount.core.cap import Cap, Entry
from hushcount.core.device import D
from hushcount.core.domains import Key, canonical
from hushcount.core.metric import Metric
from hushcount.errors import PlanConflictError, ReportError, StoreDamagedError


class Memo(NamedTuple):
    """All that a report is made from, but for fresh coins."""

    metric: Metric
    """In the device's view."""
    seed: bytes
    key: Key
    """The value's own key, or overflow's if it found no slot."""
    permanent: bytes

    def __repr__(self) -> str:
        return "Memo(<secret>)"


def device_seed(secret: bytes, metric: Metric) -> bytes:
    """The device's hash seed or cohort for a metric."""
    if not metric.mechanism.seed_bytes:
        return b""
    return metric.mechanism.seed(coins.seed_coins(secret, metric.fingerprint))


def memoise(device: D, metric: Metric, key: Key, now: int) -> tuple[D, Memo]:
    """Recall a key's permanent response, or draw it. An unchanged device is the same object."""
    secret, mechanism = device.secret, metric.mechanism
    entry = before = _checked(device.entry(metric, now), metric)
    tag = coins.memo_tag(secret, metric.fingerprint, canonical(key))
    permanent = entry.recall(tag)
    if permanent is None:
        entry, has_slot = entry.take_slot(Cap.of(secret, metric), now)
        if not has_slot:
            key = metric.domain.size  # overflow
            tag = coins.memo_tag(secret, metric.fingerprint, canonical(key))
            permanent = entry.recall(tag)
            if not metric.domain.has_overflow or (permanent is None and entry.overflowed):
                raise StoreDamagedError(f"the store has a memo too many for {metric.name!r}")
    seed = device_seed(secret, metric)
    if permanent is None:
        drawn = coins.permanent_coins(secret, metric.fingerprint, canonical(key))
        permanent = mechanism.permanent(mechanism.encoding(seed, key), drawn)
        entry = entry.remember(tag, permanent)
    else:
        try:
            mechanism.check(seed, permanent)
        except ReportError:
            raise StoreDamagedError(f"the store has a malformed memo for {metric.name!r}") from None
    if entry is not before:
        device = device.with_entry(entry)
    return device, Memo(metric, seed, key, permanent)


def _checked(entry: Entry, metric: Metric) -> Entry:
    if entry.fingerprint != metric.fingerprint:
        raise PlanConflictError(
            f"metric {metric.name!r}: version {metric.version} was used on this device with "
            "another mechanism, epsilon or domain; restore them, or raise its version"
        )
    if entry.response_bytes != metric.mechanism.response_bytes:
        raise StoreDamagedError(f"the store's memos for {metric.name!r} have the wrong length")
    return entry
