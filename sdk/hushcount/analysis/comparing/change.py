"""`compare`: the change from one estimate to another.

Devices repeat their permanent noise, so two estimates' errors are correlated if the same devices
hold the same values. That can only narrow the interval of the difference, so by default no device
is assumed to stay. Each interval also allows for late and overflowed reports, and for chance in
the values themselves: who was active, and what each happened to do.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, cast

import numpy as np

from hushcount.analysis.arrays import Bools, Floats
from hushcount.analysis.comparing import autocorrelation, comparable_periods
from hushcount.analysis.display import Displayable
from hushcount.analysis.estimating.discovery.decoder import DiscoveryEstimate
from hushcount.analysis.estimating.estimate import Estimate
from hushcount.analysis.estimating.levels.estimate import LevelsEstimate
from hushcount.analysis.estimating.numbers.estimate import NumberEstimate
from hushcount.analysis.estimating.regions.cover import cover, is_polygon
from hushcount.analysis.estimating.regions.district import District, share_in
from hushcount.analysis.stats.health import CHANGED
from hushcount.analysis.stats.intervals import Z95, Interval, overflow_margin
from hushcount.analysis.stats.significance import benjamini_hochberg, normal_tail, shortlist
from hushcount.core.domains import Number
from hushcount.errors import InputError

Figures = tuple[Floats, Floats, Floats, Floats]
"""Values, standard errors, and the ends of their intervals."""
Margins = tuple[Floats, Floats]
"""How far late or overflowed reports could move figures down, and up."""

_ENOUGH = 100  # With this many values, their scatter can check the claim in `stayed`.
_MEDIAN_Z = 0.6745  # of a normal error's size, in standard errors


@dataclass(frozen=True, eq=False)
class Change(Displayable):
    """The later figure minus the earlier. Arrays are in the order of `after.share`."""

    before: Estimate = field(repr=False)
    after: Estimate = field(repr=False)
    stayed: float
    """The share of the earlier devices that are taken to have stayed and kept their value."""
    warnings: tuple[str, ...]

    @property
    def candidates(self) -> tuple[str, ...] | None:
        """The strings that were listed, or that were found in either estimate."""
        return self.after.candidates

    @property
    def unlike(self) -> str:
        """What the two spans differ in, such as their mix of "weekdays"; or nothing."""
        before, after = self.before, self.after
        if not after.duration or before.duration != after.duration:
            return ""
        return comparable_periods.unlike(before.periods, after.periods, after.duration)

    @property
    def arriving(self) -> bool:
        """Whether either side still lacks reports. The intervals allow for those."""
        return bool(self.before.arriving or self.after.arriving)

    @property
    def share(self) -> Floats:
        """The change in each value's share: 0.02 is a rise of two points."""
        return self._shares[0]

    @property
    def share_error(self) -> Floats:
        """The standard error of each change, enlarged by what overflow or lateness may hide."""
        return self._shares[1]

    @property
    def share_low(self) -> Floats:
        """The lower end of each change's 95% interval."""
        return self._shares[2]

    @property
    def share_high(self) -> Floats:
        """The upper end of each change's 95% interval."""
        return self._shares[3]

    @cached_property
    def published(self) -> Bools:
        """Which changes stand out from noise. The false discovery rate is `after.fdr`."""
        change, error, low, high = self._noise
        # Only the part of a change that unseen reports cannot explain is tested against noise.
        unseen = np.clip(change, high - self.share_high, low - self.share_low)
        published = self._significant(change - unseen, error, low - unseen, high - unseen)
        for group in (*self.before.collisions, *self.after.collisions):
            published[list(group)] = False
        return published

    def of(self, value: Any) -> Interval:
        """The change in the share of one value, given as a device would give it."""
        domain, names = self.after.metric.domain, self.candidates
        key = domain.key(value)
        keys = range(self.share.size) if names is None else [*map(domain.key, names)]
        if key not in keys:
            raise InputError("that value is not among those that were estimated")
        return Interval(*(float(each[keys.index(cast(int, key))]) for each in self._shares))

    @property
    def mean(self) -> Interval:
        """The change in a number's mean."""
        before, after = self._numbers
        number = cast(Number, after.metric.domain)
        width = number.high - number.low
        pair = [_figures(each.mean, number.low, width) for each in (before, after)]
        kept = [
            _kept_in_mean(each, figures)
            for each, figures in zip((before, after), pair, strict=True)
        ]
        present = min(before._answers.present, after._answers.present)
        chance = self._chance(before._mean_sampling + after._mean_sampling, 1 / present)
        change = self._difference(pair[0], pair[1], kept, chance)
        return Interval(*(width * float(each[0]) for each in change))

    def quantile(self, p: float) -> Interval:
        """The change in a number's quantile. The interval assumes that no device stayed."""
        pair = [_figures(each.quantile(p)) for each in self._numbers]
        # In a group, those who were asked may have moved against the crowd.
        change = _subtract(pair[0], pair[1], np.array(self.after.asked - 1), 0.0)
        return _interval(_widened(change, *(_quantile_margins(each, p) for each in self._numbers)))

    def above(self, value: float) -> Interval:
        """The change in the share of a number above a value, assuming that no device stayed."""
        return self._of_curves(*(each.above(value) for each in self._numbers))

    @property
    def at_low(self) -> Interval:
        """The change in the share of a number at or below the domain's `low`."""
        return self._of_curves(*(each.at_low for each in self._numbers))

    @property
    def at_high(self) -> Interval:
        """The change in the share of a number at or beyond the domain's `high`."""
        return self._of_curves(*(each.at_high for each in self._numbers))

    def region_share(self, region: Any) -> Interval:
        """The change in a region's share. It is given as for `Estimate.region`."""
        earlier, later = self._noise_only
        if not is_polygon(region):
            cells = list(region) if isinstance(region, Iterator) else region
            return self._of_shares(earlier.region_share(cells), later.region_share(cells))
        laid = cover(self.after.metric.domain, region)
        before, after = share_in(earlier, laid), share_in(later, laid)
        # Devices may have crossed a border within a cell as well.
        least = self._of_shares(before.most, after.least)
        most = least if after.least is after.most else self._of_shares(before.least, after.most)
        return District(after.value - before.value, least, most).interval

    def level(self, number: int) -> "Change":
        """The change in the cells of one level of a grid."""
        before, after = self.before, self.after
        if not (isinstance(before, LevelsEstimate) and isinstance(after, LevelsEstimate)):
            raise InputError("only a grid with several sizes of cell has levels")
        return replace(self, before=before.level(number), after=after.level(number))

    @property
    def _numbers(self) -> tuple[NumberEstimate, NumberEstimate]:
        if isinstance(self.before, NumberEstimate) and isinstance(self.after, NumberEstimate):
            return self.before, self.after
        raise InputError("only a number has a mean and quantiles; see `share`")

    @cached_property
    def _noise_only(self) -> list[Estimate]:
        return [replace(each, _noise_only=True) for each in (self.before, self.after)]

    @cached_property
    def _shares(self) -> Figures:
        return self._with_unseen(self._noise, self.before._shares, self.after._shares)

    @cached_property
    def _noise(self) -> Figures:
        before, after = (
            (*e._shares[:2], e.share_low, e._shares[3]) for e in (self.before, self.after)
        )
        chance = self._chance_in_share(before, after)
        if isinstance(self.after, NumberEstimate):
            # A device that moves to the next mark reverses the sign of its error there.
            return _subtract(before, after, np.array(-0.5), chance)
        return self._noise_of(before, after, self._kept(before, after), chance)

    def _significant(self, change: Floats, error: Floats, low: Floats, high: Floats) -> Bools:
        reach = np.where(change > 0, change - low, high - change) / Z95  # towards zero
        z = np.abs(change) / np.maximum(np.maximum(reach, error), 1e-300)
        if self.after.z is not None:
            # A lenient rule must not pass what unseen reports alone could explain.
            unseen = self.arriving or max(self.before.missing.low, self.after.missing.low) > 0
            return np.asarray(z > (max(self.after.z, Z95) if unseen else self.after.z))
        at, clear = shortlist(z, self.after.fdr / 2), np.zeros(z.size, np.bool_)
        clear[at] = benjamini_hochberg(2 * normal_tail(z[at]), z.size, self.after.fdr)
        return clear

    def _of_shares(self, earlier: Interval, later: Interval) -> Interval:
        before, after = _figures(earlier), _figures(later)
        chance = self._chance_in_share(before, after)
        return _interval(self._difference(before, after, self._kept(before, after), chance))

    def _of_curves(self, earlier: Interval, later: Interval) -> Interval:
        """A curve's intervals already take each threshold's devices as a sample."""
        if math.isnan(later.value - earlier.value):
            late = _late_share(self.before) + _late_share(self.after)
            low, high = later.low - earlier.high - late, later.high - earlier.low + late
            return Interval(math.nan, math.nan, max(low, -1.0), min(high, 1.0))
        return _interval(self._difference(_figures(earlier), _figures(later), [], 0.0))

    def _chance_in_share(self, before: Figures, after: Figures) -> Floats:
        p, q = (np.nan_to_num(each[0]).clip(0, 1) for each in (before, after))
        first, second = self._sizes
        # In a group, each side's error already has the rest of this variance.
        return self._chance(self.after.asked * (p * (1 - p) / first + q * (1 - q) / second))

    def _chance(self, sampling: float | Floats, reach: float = 1.0) -> Floats:
        """The variance of a change that steady habits give, as both sides' values are samples.

        Only devices that did not stay add to it, each by at most `reach`. It does not shrink in
        proportion to `stayed`, because some devices keep their value by chance.
        """
        first, second = self._sizes
        others = 1 - min(self.stayed * first, second) / max(first, second)
        most = others * reach**2 / min(first, second) if self.stayed else math.inf
        return np.asarray(np.minimum(sampling, most))

    @property
    def _sizes(self) -> list[float]:
        return [sum(_devices(each).values()) for each in (self.before, self.after)]

    def _kept(self, before: Figures, after: Figures) -> list[dict[int, Floats]]:
        pairs = (self.before, before[0]), (self.after, after[0])
        return [_kept_in_share(*pair) for pair in pairs] if self.stayed else []

    def _difference(
        self, before: Figures, after: Figures, kept: list[dict[int, Floats]], chance: float | Floats
    ) -> Figures:
        return self._with_unseen(self._noise_of(before, after, kept, chance), before, after)

    def _noise_of(
        self, before: Figures, after: Figures, kept: list[dict[int, Floats]], chance: float | Floats
    ) -> Figures:
        """A change in shares. `kept` is the part of each side's variance that repeats."""
        correlation = np.zeros(before[0].size)
        devices = _devices(self.before), _devices(self.after)
        for version in devices[0].keys() & devices[1].keys() if kept else ():
            first, second = (each[version] for each in devices)
            both = min(self.stayed * first, second) / math.sqrt(first * second)
            correlation += both * np.sqrt(math.prod(side[version] for side in kept))
        # A group's question is put to a sample, whose values may move against the crowd's. Two
        # shares p and q have at least the covariance max(p + q - 1, 0) - p q.
        p, q = (np.nan_to_num(each[0]).clip(0, 1) for each in (before, after))
        sampled = (1 - self.after.asked) / max(self._sizes)
        against = 2 * sampled * (1 - self.stayed) * (p * q - np.maximum(p + q - 1, 0))
        return _subtract(before, after, correlation, against + chance)

    def _with_unseen(self, change: Figures, before: Figures, after: Figures) -> Figures:
        value, _, low, high = change
        earlier = _margins(self.before, before[0], value - low)
        return _widened(change, earlier, _margins(self.after, after[0], high - value))


def compare(before: Estimate, after: Estimate, *, stayed: float | None = None) -> Change:
    """The change between two estimates of a metric, such as those of two weeks.

    The intervals are of the change in habits, so they allow for chance in who reported what. They
    are safe however many devices came, went or changed their value. If you know the share of the
    earlier devices that `stayed` throughout both and kept their value, they narrow.
    """
    if not isinstance(before, Estimate) or not isinstance(after, Estimate):
        raise InputError("compare takes two estimates, such as tally.between(...).estimate()")
    if stayed is not None and (not isinstance(stayed, Real) or not 0 <= stayed <= 1):
        raise InputError("stayed is a share from 0 to 1, such as 0.8")
    if before.metric.name != after.metric.name:
        raise InputError("these estimates are of different metrics, and cannot be compared")
    if before.metric.domain != after.metric.domain:
        raise InputError("these estimates have different domains, and cannot be compared")
    sides = {"Before": before, "After": after}
    for side, each in sides.items():
        if not each.reports:
            raise InputError(f"there are no reports {side.lower()}, and so no change to measure")
    warnings = [
        f"{side}: {words}"
        for side, each in sides.items()
        for words in each.warnings
        if not (each.arriving and CHANGED in words)  # Such a shift may be only lateness.
    ]
    if _late_share(before) or _late_share(after):
        stayed = None  # Those who stayed may be the ones who have yet to report.
    if before.duration != after.duration:
        warnings.append("The periods differ in length, which may itself change what devices say.")
    if before.periods != after.periods and set(before.periods) & set(after.periods):
        warnings.append("Some periods are in both estimates, which hides part of any change.")
    change = Change(*_aligned(before, after), float(stayed or 0), ())
    if change.unlike:
        warnings.insert(
            0,
            f"The two spans have a different mix of {change.unlike}, which alone can look like a "
            f"change, or hide one. Compare spans with the same {change.unlike}.",
        )
    return _checked(replace(change, warnings=tuple(warnings)))


def _aligned(before: Estimate, after: Estimate) -> tuple[Estimate, Estimate]:
    """Both with the same strings, in the same order."""
    if before.candidates == after.candidates:
        return before, after
    if isinstance(before, DiscoveryEstimate) and isinstance(after, DiscoveryEstimate):
        strings = tuple(dict.fromkeys((after.candidates or ()) + (before.candidates or ())))
        return before._counting(strings), after._counting(strings)
    raise InputError("these estimates have different candidates; give both the same list")


def _checked(change: Change) -> Change:
    """Check `stayed`: most values do not change, so their scatter shows what noise is left."""
    if not change.stayed or change.share.size < _ENOUGH:
        return change
    scatter = np.median(np.abs(change.share) / np.maximum(change._noise[1], 1e-300)) / _MEDIAN_Z
    if scatter < 1.1 + 4 / math.sqrt(change.share.size):
        return change
    words = (
        f"The changes scatter too widely for {change.stayed:.0%} of the devices to have stayed and "
        "kept their value, so the intervals take none to have."
    )
    return replace(change, stayed=0.0, warnings=(*change.warnings, words))


def _devices(estimate: Estimate) -> dict[int, float]:
    return {
        v: part.reports / part.per_device for v, part in estimate._parts.items() if part.reports
    }


def _kept_in_share(estimate: Estimate, share: Floats) -> dict[int, Floats]:
    kept, whole = {}, np.full(share.size, 1e-300)
    for version, part in estimate._parts.items():
        metric = estimate._metrics[version]
        fresh, same = autocorrelation.of_share(metric, share.clip(0, 1), estimate.asked)
        kept[version] = part.reports * part.per_device * same.clip(0)
        whole += kept[version] + part.reports * fresh
    return {version: each / whole for version, each in kept.items()}


def _kept_in_mean(estimate: NumberEstimate, mean: Figures) -> dict[int, Floats]:
    shares = {v: part.reports / estimate.reports for v, part in estimate._parts.items()}
    fresh = sum(
        share * autocorrelation.of_mean(estimate._metrics[version], estimate._answers, mean[0])
        for version, share in shares.items()
    )
    kept = (1 - fresh / estimate.reports / np.maximum(mean[1] ** 2, 1e-300)).clip(0)
    return {version: share * kept for version, share in shares.items()}


def _subtract(
    before: Figures, after: Figures, correlation: Floats, more: float | Floats
) -> Figures:
    """The difference of figures whose errors have this correlation, with `more` variance added.

    Each end of the interval combines the two margins that point that way (Zou and Donner, 2008).
    """

    def joined(one: Floats, other: Floats, z: float) -> Floats:
        return np.sqrt(
            np.maximum(one**2 + other**2 - 2 * correlation * one * other + z**2 * more, 0.0)
        )

    change = after[0] - before[0]
    down = joined(after[0] - after[2], before[3] - before[0], Z95)
    up = joined(after[3] - after[0], before[0] - before[2], Z95)
    return change, joined(before[1], after[1], 1.0), change - down, change + up


def _late_share(estimate: Estimate) -> float:
    """The share of its reports that may yet come."""
    return sum(estimate.arriving.values()) / len(estimate.periods)


def _margins(estimate: Estimate, share: Floats, arm: Floats) -> Margins:
    """At worst none of the late or overflowed reports has the value, or all do (Manski, 1989)."""
    share, late = np.nan_to_num(share).clip(0, 1), _late_share(estimate)
    return late * share, late * (1 - share) + overflow_margin(arm, estimate.missing)


def _quantile_margins(estimate: NumberEstimate, p: float) -> Margins:
    """At worst all the missing reports lie below it, or all above."""
    number, missing = cast(Number, estimate.metric.domain), _late_share(estimate)
    least = estimate.quantile((p - missing) / (1 - missing)).value if missing < p else number.low
    most = estimate.quantile(p / (1 - missing)).value if missing < 1 - p else number.high
    value = estimate.quantile(p).value
    return np.array([value - least]), np.array([most - value])


def _widened(figures: Figures, before: Margins, after: Margins) -> Figures:
    """The standard error grows by the side that faces zero, so that a test agrees with the ends."""
    change, error, low, high = figures
    down, up = after[0] + before[1], after[1] + before[0]
    return change, error + np.where(change > 0, down, up) / Z95, low - down, high + up


def _figures(interval: Interval, origin: float = 0.0, unit: float = 1.0) -> Figures:
    value, error, low, high = (np.array([each / unit]) for each in interval)
    # An interval that was clipped at the end of the range would understate the error.
    low, high = np.minimum(low, value - Z95 * error), np.maximum(high, value + Z95 * error)
    return value - origin / unit, error, low - origin / unit, high - origin / unit


def _interval(figures: Figures) -> Interval:
    return Interval(*(float(each[0]) for each in figures))
