"""The summary that `Client.privacy` returns: the epsilon spent on each metric, and in all."""

from collections.abc import Mapping
from dataclasses import dataclass

from hushcount.core.cap import Cap, Entry
from hushcount.core.device import Device
from hushcount.core.metric import MAX_VALUES, Metric
from hushcount.core.report import format_time


@dataclass(frozen=True)
class Spending:
    """What one version of one metric has spent."""

    name: str
    version: int
    values: int
    epsilon_value: float
    overflowed: bool
    """Whether a new value has ever been reported as overflow."""

    @property
    def epsilon_spent(self) -> float:
        return self.values * self.epsilon_value


@dataclass(frozen=True)
class Budget(Spending):
    """The same for a metric of the present plan, with what it may still spend."""

    epsilon_report: float
    epsilon_moment: float | None
    max_values: int | None
    """None where every value has room."""
    slots_left: int
    renews_at: int | None
    """When the cap next renews, in Unix seconds; None if it never will."""

    def __str__(self) -> str:
        until = f"until {format_time(self.renews_at)}" if self.renews_at else "for good"
        room = f" Room for {self.slots_left} of {self.max_values} new values {until}."
        return (
            f"{self.name}: {self.values} {'value' if self.values == 1 else 'values'} so far, which "
            f"cost at most epsilon {self.epsilon_spent:g} however often they are reported "
            f"({self.epsilon_value:g} each; one report alone, {self.epsilon_report:g})."
            + (room if self.max_values else "")
            + (" Values past the cap have been reported as overflow." if self.overflowed else "")
        )


@dataclass(frozen=True)
class Privacy:
    """The ledger. `str()` puts it in words."""

    metrics: Mapping[str, Budget]
    retired: tuple[Spending, ...]
    """What was spent under other plans."""

    @property
    def epsilon_spent(self) -> float:
        """The bound for swapping every value that this installation has ever reported."""
        return sum(each.epsilon_spent for each in (*self.metrics.values(), *self.retired))

    def __str__(self) -> str:
        retired = [
            f"{each.name}, version {each.version} (not in this plan): "
            f"at most epsilon {each.epsilon_spent:g}."
            for each in self.retired
        ]
        total = (
            f"In all, this installation has spent at most epsilon {self.epsilon_spent:g}. "
            "That covers which values they were, not when a value changed or came back."
        )
        return "\n".join([*map(str, self.metrics.values()), *retired, total])


def summarise(device: Device, metrics: Mapping[str, Metric], now: int) -> Privacy:
    used = {entry.fingerprint: entry for entry in device.ledger.values() if entry.memos}
    budgets = {}
    for name, metric in metrics.items():
        entry = used.pop(metric.fingerprint, Entry.new(metric, now))
        cap = Cap.of(device.secret, metric)
        renews_at = cap.renews_at(now) if entry.values < MAX_VALUES else None
        limits = metric.epsilon_report, metric.epsilon_moment, metric.max_values
        budgets[name] = Budget(*_spent(entry), *limits, entry.slots_left(cap, now), renews_at)
    return Privacy(budgets, tuple(Spending(*_spent(entry)) for entry in used.values()))


def _spent(entry: Entry) -> tuple[str, int, int, float, bool]:
    return entry.name, entry.version, entry.values, entry.epsilon_value, entry.overflowed
