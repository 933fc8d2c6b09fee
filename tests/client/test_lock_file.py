"""Compiling over the plan that shipped before."""

import pytest

from hushcount import Plan, errors
from tests.support import format_1, integers, plan_of, source

RANGES = {"kind": "ranges", "edges": [0, 1, 2]}


def over(earlier, *arguments, **changes):
    return Plan.from_dict({"metrics": {"m": source(*arguments, **changes)}}, earlier=earlier)


def test_the_earlier_choice_of_mechanism_is_kept_until_the_next_version():
    earlier = format_1(plan_of("olh"))
    assert over(earlier, None).metrics["m"].fingerprint == earlier.metrics["m"].fingerprint
    assert over(earlier, None, version=2).metrics["m"].mechanism.name == "olh-pooled"


@pytest.mark.parametrize(
    ("changes", "what"),
    [
        ({"epsilon_value": 3}, "other epsilons"),
        ({"mechanism": "grr"}, "another mechanism"),
        ({"domain": integers(2)}, "another domain"),
        ({"max_values": None}, "having max_values"),
        ({"take": "total"}, "another take or unit"),
    ],
)
def test_a_new_meaning_needs_a_new_version(changes, what):
    earlier, changes = plan_of(domain=RANGES), {"domain": RANGES} | changes
    with pytest.raises(errors.PlanConflictError, match=f"{what}.*set version = 2"):
        over(earlier, **changes)
    assert over(earlier, **changes, version=2).metrics["m"].version == 2


def test_a_new_version_needs_a_new_meaning():
    changes = {"period": "1h", "max_values": 3, "renew": "1d", "group": "g"}
    assert over(plan_of(), **changes).metrics["m"].period == 3600
    with pytest.raises(errors.PlanConflictError, match="changes nothing"):
        over(plan_of(), **changes, version=2)


def test_a_version_never_goes_down():
    with pytest.raises(errors.PlanConflictError, match="below the earlier"):
        over(plan_of(version=2), epsilon_value=3)


def test_a_device_that_meets_a_new_default_works_once_the_earlier_mechanism_is_named(handset):
    handset.open(format_1(plan_of("olh"))).encode("m", 1)
    with pytest.raises(errors.PlanConflictError, match="another mechanism"):
        handset.open(plan_of(None)).encode("m", 1)
    assert handset.open(plan_of("olh")).privacy().metrics["m"].values == 1
