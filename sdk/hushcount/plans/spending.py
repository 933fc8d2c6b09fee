"""Upper bounds on how many distinct values a device reports. Each costs `epsilon_value`."""

from hushcount.core.metric import MAX_VALUES, Metric

YEAR = 365 * 86400


def in_a_window(metric: Metric) -> int:
    return min(metric.slots, _distinct(metric))


def in_first_year(metric: Metric) -> int:
    """With one report a period, wherever the device's first day and its windows fall."""
    most, cap = without_cap(metric), metric.slots
    if not metric.renew:
        return min(most, cap)
    # The year holds some whole windows, and a part of one at each end. Those two parts share the
    # periods that the whole windows leave, so one whole window fewer can allow more values.
    periods = _periods(metric)
    whole = ((periods - 1) * metric.period - 1) // metric.renew
    allowed = (
        windows * cap + min(2 * cap, periods + 1 - windows * metric.renew // metric.period)
        for windows in (whole, whole - 1)
    )
    return min(most, max(allowed))


def without_cap(metric: Metric) -> int:
    """What the period and the domain alone allow in a first year."""
    return min(_periods(metric), _distinct(metric))


def _periods(metric: Metric) -> int:
    """A year can begin at the very end of a period."""
    return 1 + -(-YEAR // metric.period)


def _distinct(metric: Metric) -> int:
    if metric.domain.takes_candidates:  # Each string has its own memo, even if two share an index.
        return MAX_VALUES
    view = metric.mechanism.domain
    return min(MAX_VALUES, view.size + int(view.has_outside))
