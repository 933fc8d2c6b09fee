"""Choosing the values that explain rappor's bits: the non-negative LASSO."""

import numpy as np

from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.estimating.estimators.rappor.bloom import Design

PENALTY = 3.0  # A value is chosen if it stands so many standard errors above what the rest explain.
MOST_CHOSEN = 1500
_TOLERANCE = 1e-9
_RIDGE = 1e-9  # Keeps the Gram matrix positive definite when columns depend on each other.


def choose(design: Design, share: Floats, weight: Floats) -> Ints:
    """The values with a positive coefficient in the weighted fit of `share`, with a free intercept.

    The problem is solved on a working set, which grows until no value outside it would enter.
    """
    total, size = float(weight.sum()), design.gather(weight)
    scale = np.sqrt(np.maximum(size - size**2 / total, _RIDGE * size))

    def scores(vector: Floats) -> Floats:
        centred = vector - float((weight * vector).sum()) / total
        score: Floats = design.gather(weight * centred) / scale - PENALTY
        return score

    most = min(MOST_CHOSEN, len(share) * design.bits // 2)
    target = score = scores(share)
    chosen = np.zeros(0, np.int64)
    for _ in range(32):
        score[chosen] = 0
        entering = np.flatnonzero(score > 1e-4)
        room = min(max(64, chosen.size), most - chosen.size)
        if not entering.size or room <= 0:
            break
        chosen = np.append(chosen, entering[np.argsort(-score[entering])[:room]])
        working = design.columns(chosen)
        gram = np.concatenate(list(working.overlaps(working, weight)))
        gram -= np.outer(size[chosen], size[chosen]) / total
        gram /= np.outer(scale[chosen], scale[chosen])
        np.fill_diagonal(gram, 1 + _RIDGE)
        solution = _non_negative(gram, target[chosen])
        score = scores(share - working.spread(solution / scale[chosen]))
        chosen = chosen[solution > 0]
    return np.sort(chosen)


def _non_negative(gram: Floats, target: Floats) -> Floats:
    """The x >= 0 that minimises x' gram x / 2 - target' x, by an active set.

    All that would lower the objective enter at once. Each step lowers it, so the search ends.
    """
    solution = np.zeros(target.size)
    for _ in range(3 * target.size):
        entering = target - gram @ solution > _TOLERANCE * (1 + np.abs(target).max())
        if not entering.any():
            break
        free = np.flatnonzero(entering | (solution > 0))
        while free.size:
            now, best = solution[free], np.linalg.solve(gram[np.ix_(free, free)], target[free])
            if (best > 0).all():
                solution[free] = best
                break
            # Go toward the free optimum until the first coefficient reaches zero, and drop that.
            reach = np.where(best > 0, np.inf, now / np.maximum(now - best, 1e-300))
            kept = reach > reach.min()
            solution[free] = np.where(kept, np.maximum(now + reach.min() * (best - now), 0), 0)
            free = free[kept]
    return solution
