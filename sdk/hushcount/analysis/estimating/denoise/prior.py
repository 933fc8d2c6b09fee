"""The denoiser's prior for true counts, fitted to cells' features by marginal likelihood.

Counts are in units of the noise's standard error. The prior is a mixture. Level 0 is an empty cell,
and each later level is a Gaussian whose mean is twice that of the one below. The levels' weights
follow a continuation-ratio model: a cell that is at level k or higher is above k with chance

    sigmoid(base[k] + features · (weight + height[k] * change))

The free `base` lets the prior take any shape (flat, one spike, a power law), and the features
move it from cell to cell.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushcount.analysis.arrays import Floats

_FIRST_LEVEL = 0.06  # Lower levels cannot be told from a mixture of this one and empty cells.
_LEVEL_WIDTH = 0.35  # Standard deviation over mean: ln(2)/2, at which the levels just merge.
_LEAST_VARIANCE = 0.01  # Of the noise's, where a negative slope would take it to nothing.
_PEAK = 10.0  # Levels above this are far clear of the noise.
_OUTLIERS = 0.1  # Cells expected at each such level, whatever the model gives it.
_CHUNK = 1 << 13  # Cells evaluated together, so that the work stays in cache.
_MAX_STEPS = 60
_TOLERANCE = 0.1  # Twice the gain in log-likelihood that is not worth another step.

# Precisions of the Gaussian penalty on the parameters. They matter only where few cells stand
# above the noise; there they favour a power law that rises with the neighbours.
_BASE, _BASE_SLOPE, _BASE_CURVE = 0.2, 0.1, 2.0
_WEIGHT = 2.5
_EXPECTED_WEIGHT = 0.8  # A mean, not a precision: of all the weights together.
_EMPTY = 0.05  # Loosens the first step, since a map may be wholly empty or wholly full.


@dataclass(frozen=True)
class Cells:
    """Noisy counts and all that is known of them. A cell's variance is noise + slope * truth."""

    count: Floats
    noise: Floats
    slope: float
    features: Floats  # One row a feature, centred; there may be none.

    def __getitem__(self, part: slice) -> "Cells":
        return Cells(self.count[part], self.noise[part], self.slope, self.features[:, part])


def posterior(cells: Cells, total: float, *, pool: bool) -> tuple[Floats, Floats]:
    """Fit the prior, and return each cell's posterior mean and variance.

    `total` is the sum of the true counts, or infinite if unknown. With `pool`, cells that look
    alike are fitted as one, which bounds the cost of the fit if there are few features.
    """
    doublings = math.ceil(math.log2(max(cells.count.max(), 4.0) / _FIRST_LEVEL))
    levels = np.append(0.0, _FIRST_LEVEL * 2.0 ** np.arange(doublings + 1))
    sample, repeats = _pool(cells) if pool else (cells, np.ones(cells.count.size))
    # Without outliers, a lone peak would keep the fit from finding all other cells empty.
    outlier = np.where(levels > _PEAK, _OUTLIERS / cells.count.size, 0.0)
    mixture = _Mixture(levels, outlier, sample)
    # Far from the optimum the total would swamp the counts, so it joins in once they are fitted.
    parameters = _fit(mixture, repeats, math.inf, None)
    if total < math.inf:
        parameters = _fit(mixture, repeats, total, parameters)
    mean, variance = np.empty(cells.count.size), np.empty(cells.count.size)
    for start in range(0, cells.count.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        state = _Mixture(levels, outlier, cells[part]).at(parameters)
        mean[part], variance[part] = state.mean, state.variance
    return np.maximum(mean, 0.0), np.maximum(variance, 1e-12)


def _pool(cells: Cells) -> tuple[Cells, Floats]:
    """Group cells by rounded count, noise and features; return the averages and the sizes."""
    groups = np.zeros(cells.count.size, dtype=np.intp)

    def split(values: Floats, step: float) -> None:
        bins = ((values - values.min()) / step).astype(np.intp)
        keys = groups * (bins.max() + 1) + bins
        groups[:] = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]

    for row in cells.features:
        split(row, 0.3)
    split(np.arcsinh(cells.count / 4), 0.05)  # A fifth of a standard error, wider for large counts.
    split(np.log(cells.noise), 0.2)
    sizes = np.bincount(groups).astype(np.float64)

    def average(values: Floats) -> Floats:
        return np.bincount(groups, values) / sizes

    count, noise = average(cells.count), average(cells.noise)
    features = np.array([average(row) for row in cells.features]).reshape(-1, sizes.size)
    # Averaging removes the spread within a group, which a million cells are enough to notice.
    noise = np.maximum(noise - (average(cells.count**2) - count**2), 0.9 * noise)
    return Cells(count, noise, cells.slope, features), sizes


@dataclass(frozen=True)
class _State:
    """The posterior under one choice of parameters. Tables are levels by cells."""

    above: Floats
    chance: Floats  # Of being at each level, other than as an outlier.
    evidence: Floats
    mean: Floats
    variance: Floats


class _Mixture:
    """The parts of the likelihood that do not change with the parameters."""

    def __init__(self, levels: Floats, outlier: Floats, cells: Cells) -> None:
        self.features = cells.features
        self.height = np.clip(np.log(levels[1:]), -3.0, 2.0) / 2
        centre = levels[:, None]
        width = (_LEVEL_WIDTH * centre) ** 2
        noise = np.maximum(cells.noise + cells.slope * centre, _LEAST_VARIANCE * cells.noise)
        precision = 1 / (noise + width)
        gap = cells.count - centre
        # The floor keeps a count that no level explains, far below zero, from dividing by zero.
        exponent = np.maximum(-0.5 * gap**2 * precision, -200.0)
        self.likelihood = np.exp(exponent) * np.sqrt(precision)
        self.outlier = outlier[:, None] * self.likelihood
        gain = width * precision
        self.mean = centre + gain * gap
        self.square = self.mean**2 + gain * noise

    def at(self, parameters: Floats) -> _State:
        steps = self.height.size
        weight, change = parameters[steps:].reshape(2, -1) @ self.features
        odds = parameters[:steps, None] + weight + self.height[:, None] * change
        above = 1 / (1 + np.exp(-np.clip(odds, -30.0, 30.0)))
        chance = np.ones_like(self.likelihood)
        for level in range(steps):
            chance[level + 1] = chance[level] * above[level]
        chance[:-1] *= 1 - above
        chance *= self.likelihood
        joint = chance + self.outlier
        evidence = joint.sum(axis=0)
        mean = np.einsum("kn,kn->n", joint, self.mean) / evidence
        variance = np.einsum("kn,kn->n", joint, self.square) / evidence - mean**2
        chance /= evidence
        return _State(above, chance, evidence, mean, variance)

    def score(self, state: _State, mass: Floats) -> Floats:
        """Return the sum over levels of mass * d log(prior) / d parameter, parameters by cells."""
        reached = mass.copy()
        for level in reversed(range(self.height.size)):
            reached[level] += reached[level + 1]
        base = reached[1:] - reached[:-1] * state.above
        weight, change = base.sum(axis=0), self.height @ base
        return np.vstack([base, self.features * weight, self.features * change])


def _penalty(steps: int, features: int) -> tuple[Floats, Floats]:
    """Return the mean and the precision of the parameters' own prior."""
    base = np.eye(steps)
    base[0] *= _EMPTY
    slope = np.diff(base, axis=0)
    curve = np.diff(base[1:], 2, axis=0)  # The share of empty cells stands apart from the rest.
    # Scaled so that the features' joint effect has the same prior however many there are.
    precision = np.diag(np.repeat([0.0, _WEIGHT * features], [steps, 2 * features]))
    precision[:steps, :steps] = (
        _BASE * base + _BASE_SLOPE * slope.T @ slope + _BASE_CURVE * curve.T @ curve
    )
    mean = np.repeat([0.0, _EXPECTED_WEIGHT / max(features, 1), 0.0], [steps, features, features])
    return mean, precision


def _fit(mixture: _Mixture, repeats: Floats, total: float, start: Floats | None) -> Floats:
    """Maximise the penalised likelihood of the counts and of their total, by Fisher scoring."""
    expected, precision = _penalty(mixture.height.size, len(mixture.features))

    def miss(state: _State) -> float:
        return 0.0 if total == math.inf else total - float(repeats @ state.mean)

    def objective(parameters: Floats, state: _State, total_precision: float) -> float:
        offset = parameters - expected
        penalty = offset @ precision @ offset + total_precision * miss(state) ** 2
        return float(repeats @ np.log(state.evidence) - penalty / 2)

    parameters = expected if start is None else start
    state = mixture.at(parameters)
    for _ in range(_MAX_STEPS):
        # Given the counts, the total is near Gaussian with the sum of the posterior variances.
        total_precision = 1 / (float(repeats @ state.variance) + 1)
        score = mixture.score(state, state.chance)
        gradient = score @ repeats - precision @ (parameters - expected)
        score *= np.sqrt(repeats)
        information = score @ score.T + precision
        if total < math.inf:
            pull = mixture.score(state, state.chance * (mixture.mean - state.mean)) @ repeats
            gradient += total_precision * miss(state) * pull
            information += total_precision * np.outer(pull, pull)
        step = np.linalg.solve(information, gradient)
        if step @ gradient < _TOLERANCE:
            break
        best = objective(parameters, state, total_precision)
        for length in 0.4 ** np.arange(10):
            trial = mixture.at(parameters + length * step)
            if objective(parameters + length * step, trial, total_precision) > best:
                parameters, state = parameters + length * step, trial
                break
        else:
            break
    return parameters
