"""`combine`: adding up the estimates of a metric's versions."""

from collections.abc import Iterable
from dataclasses import replace

from hushcount.analysis.estimating.estimate import Estimate
from hushcount.errors import InputError


def combine(estimates: Iterable[Estimate]) -> Estimate:
    """Add up the estimates of a metric's versions, whose noise is independent."""
    listed = list(estimates) if isinstance(estimates, Iterable) else []
    if not listed or not all(isinstance(each, Estimate) for each in listed):
        raise InputError("combine takes a list of one or more estimates")
    listed.sort(key=lambda each: each.metric.version)
    newest = listed[-1]
    versions = [version for each in listed for version in each.versions]
    reported = [each for each in listed if each.reports] or [newest]
    for each in listed:
        if each.metric.name != newest.metric.name:
            raise InputError("these estimates are of different metrics, and cannot be combined")
        if each.metric.domain != newest.metric.domain:
            raise InputError(_mismatch(each, newest, "domains"))
        if each.reports and each.duration != reported[-1].duration:
            raise InputError(_mismatch(each, reported[-1], "lengths of period"))
    if len(set(versions)) < len(versions):
        raise InputError(
            "a version stands twice; merge its tallies, and pool them if their periods differ"
        )
    warnings: list[str] = []
    for each in reported:
        label = f"Version {each.metric.version}: " if len(listed) > 1 == len(each._parts) else ""
        warnings += [label + warning for warning in each.warnings]
    periods = tuple(sorted({period for each in listed for period in each.periods}))
    metrics = {version: metric for each in listed for version, metric in each._metrics.items()}
    # Sorted, so that a period keeps the largest of its versions' shares.
    arriving = dict(sorted(item for each in listed for item in each.arriving.items()))
    joined = replace(newest._joined(listed), _metrics=metrics, arriving=arriving)
    return replace(
        joined, periods=periods, warnings=tuple(warnings), duration=reported[-1].duration
    )


def _mismatch(one: Estimate, other: Estimate, what: str) -> str:
    return (
        f"versions {one.metric.version} and {other.metric.version} have different {what}, "
        "and cannot be combined; estimate each alone"
    )
