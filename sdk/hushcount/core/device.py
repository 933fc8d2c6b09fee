"""A device's private state: its secret, and the ledger of its permanent responses (memos)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar

from hushcount.core.cap import Entry
from hushcount.core.frozen import replace
from hushcount.core.metric import Metric


@dataclass(frozen=True, repr=False)
class Device:
    """Never changed in place, so a failed write leaves nothing half done in memory either."""

    secret: bytes
    ledger: Mapping[tuple[str, int], Entry] = field(default_factory=dict)

    def entry(self, metric: Metric, now: int) -> Entry:
        """The entry under a metric's name and version, which may be of another fingerprint."""
        entry = self.ledger.get((metric.name, metric.version))
        # An entry without memos has spent nothing, so its meaning is still free to change.
        if entry and (entry.memos or entry.fingerprint == metric.fingerprint):
            return entry
        return Entry.new(metric, now)

    def with_entry(self, entry: Entry) -> Self:
        return replace(self, ledger={**self.ledger, (entry.name, entry.version): entry})


D = TypeVar("D", bound=Device)
