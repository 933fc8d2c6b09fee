"""rappor's regression over candidates."""

import numpy as np
import pytest

from hushcount.analysis.estimating.estimators.rappor import bloom, lasso
from hushcount.errors import InputError
from tests.analysis.fleet import STRINGS, covers, design_of, rappor_tally
from tests.support import integers, plan_of

LISTED = 1000


def crowd(seed, listed_share, devices=1_000_000, listed=LISTED, **shape):
    """A tally of Zipf-distributed hosts, half of the candidates absent, and some hosts unlisted."""
    plan, rng = plan_of("rappor", STRINGS, rappor=shape), np.random.default_rng(seed)
    names = [f"{seed}-{i}.example" for i in range(listed + 100)]
    shares = np.zeros(len(names))
    for at, size, share in ((0, listed // 2, listed_share), (listed, 100, 1 - listed_share)):
        weights = np.arange(1, size + 1) ** -1.2
        shares[at : at + size] = share * weights / weights.sum()
    truth = rng.multinomial(devices, shares)
    tally = rappor_tally(plan, truth, rng, design_of(plan.metrics["m"].mechanism, names))
    return tally, names[:listed], truth[:listed]


def dense(design):
    matrix = np.zeros((len(design.positions), design.bits + 1, design.values))
    for cohort, bits in zip(matrix, design.positions, strict=True):
        cohort[bits, np.arange(design.values)] = 1
    matrix[:, -1] = 0
    return matrix.reshape(-1, design.values)


def test_the_sparse_products_equal_dense_ones(monkeypatch):
    monkeypatch.setattr(bloom, "_BATCH", 150)
    rappor = plan_of("rappor", rappor={"bits": 9, "hashes": 3, "cohorts": 5}).metrics["m"].mechanism
    design, rng = design_of(rappor, None), np.random.default_rng(0)
    matrix, weight, amounts = dense(design), rng.random((5, 10)), rng.random(65)
    weight[:, -1] = 0
    assert np.allclose(design.gather(weight), weight.ravel() @ matrix)
    assert np.allclose(design.spread(amounts).ravel(), matrix @ amounts)
    overlaps = np.concatenate(list(design.overlaps(design.columns([3, 7]), weight)))
    assert np.allclose(overlaps, matrix.T * weight.ravel() @ matrix[:, [3, 7]])


def test_a_whole_fit_is_weighted_least_squares():
    plan = plan_of("rappor", integers(20), rappor={"bits": 16, "cohorts": 8})
    design = design_of(plan.metrics["m"].mechanism, None)
    tally = rappor_tally(plan, np.arange(20) * 500, np.random.default_rng(0), design)
    bits = tally.bit_counts()
    root = np.sqrt(bits.reports).repeat(17)
    target = np.pad(bits.debiased, ((0, 0), (0, 1))).ravel() / root
    shares = np.linalg.lstsq(dense(design) * root[:, None], target, rcond=None)[0]
    assert np.allclose(tally.estimate().count, shares[:20] * tally.reports, atol=1e-3)


@pytest.mark.parametrize("listed_share", [1.0, 0.4])
def test_errors_are_honest_after_selection(listed_share):
    """False alarms: 1e-3 in all, mostly for the rate of false hosts."""
    covered, near, false, top = [], [], [], []
    for seed in range(30):
        tally, names, truth = crowd(seed, listed_share, bits=256, cohorts=16)
        estimate = tally.estimate(candidates=names)
        z = (estimate.count - truth) / estimate.standard_error
        covered.append(covers(estimate, truth))
        # Values near the threshold of selection are where a winner's curse would show.
        near += z[np.abs(truth / estimate.standard_error - lasso.PENALTY) < 1.5].tolist()
        false.append((estimate.published & (truth == 0)).sum() / estimate.published.sum())
        top.append(estimate.published[:5].all())
        assert estimate.warnings == ()
    assert 0.94 < np.mean(covered) < 0.96
    assert abs(np.mean(near)) < 4.5 / len(near) ** 0.5
    assert abs(np.std(near) - 1) < 4.5 / (2 * len(near)) ** 0.5
    assert np.mean(false) < 0.05
    assert all(top)


@pytest.mark.parametrize("cohorts", [1, 2, 8, 64])
def test_unlisted_hosts_make_no_false_ones(cohorts):
    """Nobody holds a candidate. False alarm: 4 of 10 runs at 5% each, 1e-3."""
    estimates = []
    for seed in range(10):
        tally, names, _ = crowd(seed, 0.0, listed=300, bits=128, cohorts=cohorts)
        estimates.append(tally.estimate(candidates=names))
    assert sum(estimate.published.any() for estimate in estimates) < 4


@pytest.mark.parametrize("cohorts", [1, 2])
def test_hot_values_are_covered_where_candidates_outnumber_bits(cohorts):
    """The fit's own errors cover 72% and 90%. False alarm: 3 standard errors of 300, 1e-3."""
    covered, false = [], []
    for seed in range(30):
        tally, names, truth = crowd(seed, 1.0, bits=128, cohorts=cohorts)
        estimate = tally.estimate(candidates=names)
        shared = {at for group in estimate.collisions for at in group}
        covered += [covers(estimate, truth)[at] for at in range(10) if at not in shared]
        false.append((estimate.published & (truth == 0)).sum() / max(1, estimate.published.sum()))
    assert np.mean(covered) > 0.915
    assert np.mean(false) < 0.05


def test_one_cohort_still_finds_listed_hosts():
    tally, names, truth = crowd(0, 1.0, listed=200, cohorts=1)
    estimate = tally.estimate(candidates=names)
    shared = {at for group in estimate.collisions for at in group}
    assert set(np.flatnonzero(~estimate.published[:10])) <= shared
    assert (np.abs(estimate.count - truth)[:10] < 4.5 * estimate.standard_error[:10]).all()


def test_a_region_of_chosen_and_unchosen_values():
    """False alarm: 4 standard errors of 60 runs, twice."""
    z = []
    for seed in range(60):
        tally, names, truth = crowd(seed, 1.0, listed=300, bits=128, cohorts=8)
        region = tally.estimate(candidates=names).region(range(0, 300, 5))
        z.append((region.count - truth[::5].sum()) / region.standard_error)
    assert abs(np.mean(z)) < 0.52
    assert 0.63 < np.std(z) < 1.37


@pytest.mark.parametrize(("rows", "columns"), [(200, 1), (200, 60), (40, 60)])
def test_the_solver_agrees_with_scipy(rows, columns):
    from scipy.optimize import nnls

    rng = np.random.default_rng(rows)
    for _ in range(20):
        design, seen = rng.random((rows, columns)) < 0.3, rng.normal(1, 3, rows)
        gram = design.T @ design.astype(float) + 1e-9 * np.eye(columns)
        ours = lasso._non_negative(gram, design.T @ seen)
        assert ours.min() >= 0
        assert np.allclose(design @ ours, design @ nnls(design, seen)[0], atol=1e-5)


def test_values_that_cannot_be_told_apart_are_flagged():
    plan = plan_of("rappor", rappor={"bits": 8, "cohorts": 1})
    rappor = plan.metrics["m"].mechanism
    truth = np.array([50_000] * 4 + [0] * 60)
    estimate = rappor_tally(
        plan, truth, np.random.default_rng(0), design_of(rappor, None)
    ).estimate()
    filters = [rappor.encoding(bytes(2), index) for index in range(65)]
    shared = {index for index in range(64) if filters.count(filters[index]) > 1}
    assert {index for group in estimate.collisions for index in group} == shared
    assert "share their Bloom bits" in estimate.warnings[0]
    assert not (estimate.published & (truth == 0)).any()


def test_a_vast_domain_is_refused_at_once():
    plan = plan_of("rappor", integers(2**24))
    design = bloom.Design.of(plan.metrics["m"].mechanism, range(64), [0])
    with pytest.raises(InputError, match="at most 1,048,576 values"):
        rappor_tally(plan, [9], np.random.default_rng(0), design).estimate()
