"""olh-pooled on real maps: `python -m tests.benchmarks.maps`.

For each map: how often a rectangle's interval holds the truth, its variance over the sum of its
cells', and Norm-Sub's squared error over that of `denoised`.
"""

import numpy as np

from hushcount.analysis.estimating.denoise import denoise, norm_sub
from tests.analysis.fleet import Fleet, covers, holding, noise_only, plan_of
from tests.benchmarks.denoising import geonames_maps
from tests.support import integers

DEVICES, RUNS, RECTANGLES, DENOISED = 50_000, 60, 12, 3


def rectangle(shape, rng):
    mask, spans = np.zeros(shape, bool), []
    for side in shape:
        length = rng.integers(2, side // 2)
        first = rng.integers(side - length + 1)
        spans.append(slice(first, first + length))
    mask[tuple(spans)] = True
    return mask.ravel()


def figures(share, rng):
    plan, truth = plan_of("olh-pooled", integers(share.size)), share.ravel() / share.sum()
    truth, covered, ratios, errors = rng.multinomial(DEVICES, truth), [], [], np.zeros(2)
    for run in range(RUNS):
        estimate = Fleet(plan, holding(truth), rng).tally().estimate()
        for mask in (rectangle(share.shape, rng) for _ in range(RECTANGLES)):
            region = noise_only(estimate).region(mask)
            covered.append(covers(region, truth[mask].sum()))
            ratios.append(region.standard_error**2 / np.sum(estimate.standard_error[mask] ** 2))
        if run < DENOISED:
            ours = denoise(estimate.count, estimate._empty, estimate._slope, DEVICES, share.shape)
            errors += [np.sum((e - truth) ** 2) for e in (norm_sub(estimate.count, DEVICES), ours)]
    return np.mean(covered), min(ratios), max(ratios), errors[0] / errors[1]


if __name__ == "__main__":
    maps = geonames_maps()["Held out"]
    rng, rows = np.random.default_rng(0), []
    for name, share in maps.items():
        rows.append(figures(share, rng))
        print("{}: covered {:.1%}, variance {:.2f} to {:.2f}, gain {:.2f}".format(name, *rows[-1]))
    covered, _, _, gain = np.array(rows).T
    print(f"All: covered {covered.mean():.1%}, gain {np.exp(np.log(gain).mean()):.2f}")
