"""The regression that turns rappor's bit counts into counts of values.

In each cohort, the share of Bloom filters with a bit set is the summed share of the values that
set it. A short list of values is fitted whole by weighted least squares. From a long list, the
LASSO first chooses those that matter. Either way, a value's count is its unpenalised coefficient
in the fit of the chosen values *and itself*. That does not depend on whether it was chosen, so it
has no winner's curse. Where values crowd the bits, an uncertain choice adds to its error.

Values outside the model set bits too. Their even part goes to an intercept. A common one lifts a
few bits far above the fit, and those bits lose their weight. What is left widens every error bar.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.estimating.estimators.rappor import lasso
from hushcount.analysis.estimating.estimators.rappor.bloom import BitCounts, Design
from hushcount.analysis.stats.counts import Counts, find_collisions
from hushcount.analysis.stats.significance import normal_tail
from hushcount.analysis.stats.variance import Crowd, Noise, chances
from hushcount.core.domains import Key
from hushcount.core.mechanisms.rappor import Rappor

_MOST_FITTED_WHOLE = 600
_OUTLIER = 4.0  # standard errors
_ROUNDS = 12
_REFITS = 12
_MANY_BITS = 1 << 15  # With this many bits in all cohorts, the choice hardly changes a count.
_RIDGE = 1e-11  # Where columns depend on each other, variances come out vast instead of undefined.


def fitted_whole(values: int, equations: int, complete: bool) -> bool:
    """Whether a list is fitted without choosing. It is `complete` if no other value exists."""
    return values <= min(_MOST_FITTED_WHOLE, equations * (0.75 if complete else 1 / 16))


@dataclass(frozen=True, eq=False)
class _Model:
    """Weighted least squares on the chosen columns and, last, the intercept if there is one."""

    design: Design
    chosen: Ints
    weight: Floats
    intercept: bool
    inverse: Floats

    @classmethod
    def of(cls, design: Design, chosen: Ints, weight: Floats, intercept: bool) -> "_Model":
        columns = design.columns(chosen)
        gram = np.concatenate(list(columns.overlaps(columns, weight)))
        if intercept:
            sizes = columns.gather(weight)
            gram = np.block([[gram, sizes[:, None]], [sizes, weight.sum()]])
        gram[np.diag_indices_from(gram)] *= 1 + _RIDGE
        return cls(design, chosen, weight, intercept, np.linalg.inv(gram).astype(np.float64))

    def fit(self, vector: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the residuals."""
        columns, weighted = self.design.columns(self.chosen), self.weight * vector
        sums = columns.gather(weighted)
        solved = self.inverse @ (np.append(sums, weighted.sum()) if self.intercept else sums)
        residual = vector - columns.spread(solved[: self.chosen.size])
        residual[:, :-1] -= solved[-1] if self.intercept else 0.0
        return solved, residual

    def shares(self, vector: Floats, variance: Floats) -> Floats:
        """Each value's coefficient in the fit of the chosen ones and itself."""
        solved, residual = self.fit(vector)
        shares: Floats = self.design.gather(self.weight * residual) * variance
        shares[self.chosen] = solved[: self.chosen.size]
        return shares

    def variances(self) -> Floats:
        """Each value's variance in the fit of the chosen ones and itself; inf if it has none."""
        variance = np.empty(self.design.values)
        variance[self.chosen] = np.diag(self.inverse)[: self.chosen.size]
        rest = np.setdiff1d(np.arange(self.design.values), self.chosen)
        others, done = self.design.columns(rest), 0
        sizes = others.gather(self.weight)
        for shared in others.overlaps(self.design.columns(self.chosen), self.weight):
            lines, done = slice(done, done + len(shared)), done + len(shared)
            if self.intercept:
                shared = np.column_stack([shared, sizes[lines]])
            stand_ins = shared @ self.inverse
            own = sizes[lines] - np.einsum("ij,ij->i", stand_ins, shared)
            # A column that the chosen ones can build could replace them, so none of them is known.
            built = own < 1e-7 * sizes[lines]
            variance[rest[lines]] = np.where(built, np.inf, 1 / np.maximum(own, 1e-300))
            used = (np.abs(stand_ins[built, : self.chosen.size]) > 1e-3).any(axis=0)
            variance[self.chosen[used]] = np.inf
        return variance

    def sum_variance(self, members: Floats, variance: Floats) -> float:
        """The variance of a weighted sum of the values' coefficients."""
        inside = np.append(members[self.chosen], [0.0] * self.intercept)
        amounts = members * variance
        amounts[self.chosen] = 0
        # The unchosen ones read the residuals, which are uncorrelated with the fit.
        _, direction = self.fit(self.design.spread(amounts))
        return float(inside @ self.inverse @ inside + (self.weight * direction**2).sum())


def regress(rappor: Rappor, bits: BitCounts, crowd: Crowd, keys: Sequence[Key] | None) -> Counts:
    """The count of each key or, given none, of each index."""
    reports, channel = int(crowd.reports), chances(rappor)
    complete = keys is None
    keys = range(rappor.domain.symbols) if keys is None else keys
    cohorts = np.flatnonzero(bits.reports)
    if not reports:
        zeros, none = np.zeros(len(keys)), Noise(0.0, 0.0)
        return Counts(0, zeros, *none, channel.q, 0.0, lambda _: none, weighed=lambda _: 0.0)
    design = Design.of(rappor, cohorts.tolist(), keys)
    signatures = design.signatures()
    _, firsts, column = np.unique(signatures, return_index=True, return_inverse=True)
    design = design.columns(firsts)
    sizes = bits.reports[cohorts, None].astype(np.float64)
    share = np.pad(bits.debiased[cohorts] / sizes, ((0, 0), (0, 1)))
    model, dispersion, has_outliers = _fit(design, share, sizes, crowd, rappor, complete)

    variance = model.variances()
    unknown = variance * dispersion > max(1.0, 1e3 * float(1 / model.weight.max()))
    variance[unknown] = 0
    estimate = model.shares(share, variance)
    count = reports * np.where(unknown, np.clip(estimate, 0, 1), estimate)

    noise = channel.noise(crowd)
    slope, scale = noise.slope / rappor.hashes, reports**2 * dispersion
    # The weights allow for each chosen value's own count, which `slope` must not add again.
    held = np.zeros(design.values)
    held[model.chosen] = np.clip(count[model.chosen], 0, reports)
    empty = np.maximum(scale * variance - slope * held, 1e-3 * scale * variance)
    selection = reports**2 * _selection_variance(model, share, dispersion, variance)
    selection[unknown] = max(reports**2, noise.empty)
    empty += selection
    draws = rappor.hashes * reports / crowd.reports_per_device
    step = math.sqrt(noise.empty / rappor.hashes / (draws * channel.q * (1 - channel.q)))
    sums = _SumNoise(model, column, variance, scale, selection - slope * held, slope, count)
    coincidence: float | Floats = 0.0
    if model.intercept and (dispersion > 1 or has_outliers):
        coincidence = _coincidence(model, *model.fit(share), sizes)[column]
    twins = find_collisions(signatures)
    figures = count[column], empty[column], slope, channel.q, step
    return Counts(reports, *figures, sums.of_values, twins, coincidence, weighed=sums.weighed)


def _fit(
    design: Design, share: Floats, sizes: Floats, crowd: Crowd, rappor: Rappor, complete: bool
) -> tuple[_Model, float, bool]:
    """The model, its residuals' variance over the mechanism's, and whether any stands out."""
    channel = chances(rappor)
    noise, equations = channel.noise(crowd), len(share) * design.bits
    whole = fitted_whole(design.values, equations, complete)
    closed, unit = whole and complete, noise.empty / crowd.reports
    # What one device can do to a bit's share: in a small cohort, far more than a standard error.
    jump = crowd.reports_per_device / (channel.gap * sizes)
    expected, excess, dispersion = np.zeros_like(share), np.zeros_like(share), 1.0
    if not whole:  # At first nothing is explained, so only the commonest values are chosen.
        dispersion = max(1.0, float((share * np.sqrt(sizes))[:, :-1].var()) / unit)
    for turn in range(_ROUNDS):
        variance = (unit + noise.slope * expected) / sizes
        weight = 1 / (variance + excess / dispersion)
        weight[:, -1] = 0
        everything = np.arange(design.values, dtype=np.int64)
        chosen = everything if whole else _chosen(design, share, weight / dispersion)
        model = _Model.of(design, chosen, weight, intercept=not closed)
        _, residual = model.fit(share)
        expected = np.clip(share - residual, 0, 1)
        before, widened = excess > 0, dispersion
        if not closed:
            # Chance gives each cohort more or less than its share of a common value's holders.
            uneven = expected * (1 - expected) * crowd.reports_per_device / sizes
            typical = max(1.0, float(np.median((residual**2 / variance)[:, :-1])) / 0.455)
            limit = _OUTLIER * np.sqrt(typical * variance + uneven) + 3 * jump
            excess = np.where(residual > limit, residual**2, 0.0)
        inlier = (excess == 0)[:, :-1]
        if (
            not whole and excess.any()
        ):  # A value with no inlier bit may be their cause: let it enter.
            suspects = design.gather(np.pad(inlier.astype(np.float64), ((0, 0), (0, 1)))) == 0
            excess[design.columns(suspects).spread(np.ones(int(suspects.sum()))) > 0] = 0
        freedom = int(inlier.sum()) - len(model.inverse)
        if not whole:  # A value chosen by chance takes about ten degrees of freedom, not one.
            freedom -= min(design.values // 75, 9 * chosen.size, freedom // 2)
        if freedom > 0:
            seen = float((residual**2 / variance)[:, :-1][inlier].sum()) / freedom
            dispersion = seen if seen > 1 + 2 * math.sqrt(2 / freedom) else 1.0
        steady = np.array_equal(before, excess > 0) and abs(dispersion / widened - 1) < 0.05
        if steady and (turn or abs(noise.slope) * crowd.reports < 1e-3 * noise.empty):
            break
    return model, dispersion, bool(excess.any())


def _chosen(design: Design, share: Floats, weight: Floats) -> Ints:
    """The LASSO's choice, less those that only soak up what its penalty leaves of others."""
    chosen = lasso.choose(design, share, weight)
    solved, _ = _Model.of(design, chosen, weight, intercept=True).fit(share)
    z = np.abs(solved[:-1]) * np.sqrt(design.columns(chosen).gather(weight))
    return chosen.compress(z > lasso.PENALTY)


def _selection_variance(
    model: _Model, share: Floats, dispersion: float, variance: Floats
) -> Floats:
    """Each share's mean squared change over other choices that the noise could have led to.

    Where values have few bits and many rivals, some rivals can stand in for a common value and
    take part of its count. Chosen afresh under more noise, they come and go.
    """
    design, selection = model.design, np.zeros(variance.size)
    equations = len(share) * design.bits
    if not model.intercept or design.values < equations / 4 or equations >= _MANY_BITS:
        return selection
    estimate, random = model.shares(share, variance), np.random.default_rng(0)
    spread = np.sqrt(dispersion / np.where(model.weight > 0, model.weight, np.inf))
    for _ in range(_REFITS):
        noisier = share + spread * random.standard_normal(share.shape)
        chosen = _chosen(design, noisier, model.weight / (2 * dispersion))  # Twice the noise.
        refit = _Model.of(design, chosen, model.weight, intercept=True)
        selection += np.clip(refit.shares(share, variance) - estimate, -1, 1) ** 2 / _REFITS
    return selection


def _coincidence(model: _Model, solved: Floats, residual: Floats, sizes: Floats) -> Floats:
    """The chance that bits drawn at random would rank as high among all bits as a value's do.

    Values outside the model give the residuals a long upper tail, and an absent value may share a
    few of their bits. A rank test with normal scores holds whatever that tail is like.
    """
    design, scale = model.design, np.sqrt(sizes)
    pulls = residual * scale
    sample = pulls[:, :-1]
    grid = np.linspace(-1, 1, 129) * NormalDist().inv_cdf(1 - 0.5 / sample.size)
    knots = np.quantile(sample, normal_tail(-grid))

    def scores(heights: Floats) -> Floats:
        # Above every residual, ranks say no more, so the score goes on at its average slope.
        beyond = np.maximum(heights - knots[-1], 0) * grid[-1] / max(knots[-1] - knots[64], 1e-9)
        score: Floats = np.interp(heights, knots, grid) + beyond
        return score

    real = np.pad(np.ones_like(sample), ((0, 0), (0, 1)))
    z = design.gather(scores(pulls) * real) / np.sqrt(design.gather(real))
    # A chosen value has been taken out of its bits' residuals, and is put back.
    columns, cohorts = design.columns(model.chosen), np.arange(len(sizes))[:, None, None]
    heights = pulls[cohorts, columns.positions] + scale[:, :, None] * solved[: model.chosen.size]
    total = (scores(heights) * real[cohorts, columns.positions]).sum(axis=(0, 1))
    inflation = np.diag(model.inverse)[: model.chosen.size] * columns.gather(model.weight)
    z[model.chosen] = total / np.sqrt(columns.gather(real) * np.maximum(inflation, 1))
    return normal_tail(z)


@dataclass(frozen=True, eq=False)
class _SumNoise:
    """The noise in sums of counts. Arrays are by column, and `column` gives each value's."""

    model: _Model
    column: Ints
    variance: Floats
    scale: float
    added: Floats
    slope: float
    count: Floats

    def of_values(self, indices: Ints) -> Noise:
        members = np.zeros(self.variance.size)
        members[self.column[indices]] = 1
        return Noise(self._empty(members), self.slope)

    def weighed(self, weights: Floats) -> float:
        members = np.zeros(self.variance.size)
        np.add.at(members, self.column[: weights.size], weights)
        return max(self._empty(members) + self.slope * float(members**2 @ self.count), 0.0)

    def _empty(self, members: Floats) -> float:
        known = self.model.sum_variance(members * (self.variance > 0), self.variance)
        return self.scale * known + float(members**2 @ self.added)
