"""The vectors catch every faulty implementation, by a case that is flagged for its kind of bug."""

from functools import cache

import pytest

from hushcount.conformance import reference, suite
from hushcount.conformance.compare import mismatch
from tests.conformance.mutants import BY_EXTENSIONS, BY_VECTORS

cases = cache(suite.load)


def fails(case):
    try:
        return mismatch(case, reference.answer(case.request))
    except Exception:  # A fault that trips over some other case has not been caught for itself.
        return None


@pytest.mark.parametrize(
    ("flag", "fault", "newer"),
    [
        pytest.param(flag, fault, rows is BY_EXTENSIONS, id=name)
        for rows in (BY_VECTORS, BY_EXTENSIONS)
        for flag, name, fault in rows
    ],
)
def test_the_vectors_catch(flag, fault, newer):
    flagged = [c for c in cases() if c.flag == flag and (c.group == suite.EXTENSIONS) == newer]
    with pytest.MonkeyPatch.context() as patch:
        fault(patch)
        caught = next(filter(fails, flagged), None)
    reference.load_plan.cache_clear()
    assert caught
    assert mismatch(caught, reference.answer(caught.request)) is None
