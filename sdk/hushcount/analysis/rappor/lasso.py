"""Choosing the values that explain rappor's bits: the non-negative LASSO."""

import numpy as np

from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.rappor.bloom import Design

PENALTY = 3.0  # A value is chosen if it stands so many standard errors above what the rest explain.
MOST_CHOSEN = 1500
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
    """The x >= 0 that minimises x' gram x / 2 - target' x."""
    try:
        from scipy.optimize import nnls
    except ImportError:  # as on a handset
        return _descend(gram, target)
    lower = np.linalg.cholesky(gram)
    solution: Floats = nnls(lower.T, np.linalg.solve(lower, target), maxiter=30 * target.size)[0]
    return solution


def _descend(gram: Floats, target: Floats) -> Floats:
    """The same by coordinate descent, which is quick because Bloom filters barely overlap."""
    solution, slack = np.zeros(target.size), target.copy()
    for _ in range(1000):
        before = solution.copy()
        for i in range(target.size):
            change = max(slack[i] / gram[i, i], -solution[i])
            if change:
                solution[i] += change
                slack -= change * gram[i]
        if np.abs(solution - before).max() < 1e-7:
            break
    return solution
