"""Checks a metric against the same metric in the plan that the app shipped before."""

from hushcount.core.metric import Metric, fingerprint
from hushcount.errors import PlanConflictError

_UNSHIPPED = "If the earlier plan never shipped, delete it."


def check_change(earlier: Metric, metric: Metric) -> None:
    """Refuse a new meaning without a new version, and a new version without a new meaning."""
    where = f"metric {metric.name!r}: version {metric.version}"
    if metric.version < earlier.version:
        raise PlanConflictError(
            f"{where} is below the earlier plan's {earlier.version}; restore it. {_UNSHIPPED}"
        )
    change = _change(earlier, metric)
    if change and metric.version == earlier.version:
        raise PlanConflictError(
            f"{where} has {change} than in the earlier plan; restore that, or set "
            f"version = {metric.version + 1}. {_UNSHIPPED}"
        )
    if not change and metric.version > earlier.version:
        raise PlanConflictError(
            f"{where} changes nothing that needs a new version, but devices would spend epsilon "
            f"on each value again; set version = {earlier.version}"
        )


def _change(earlier: Metric, metric: Metric) -> str | None:
    mark = fingerprint(metric.name, earlier.version, metric.mechanism, metric.domain)
    if mark == earlier.fingerprint:
        # Format 1 did not say how an app came by its values.
        same = earlier.format == 1 or (earlier.take, earlier.unit) == (metric.take, metric.unit)
        return None if same else "another take or unit"
    if earlier.domain.has_overflow != metric.domain.has_overflow:
        return "another choice of having max_values"
    if earlier.domain != metric.domain:
        return "another domain"
    if earlier.mechanism.name != metric.mechanism.name:
        return "another mechanism"
    return "other epsilons or options"
