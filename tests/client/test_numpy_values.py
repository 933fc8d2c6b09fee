"""Values that an app takes from numpy, which the client itself does not need."""

import numpy as np
import pytest

from hushcount import errors, testing
from tests.client.test_domains import CITY, NUMBERS, RANGES
from tests.support import plan_of

BOOLEAN = plan_of("grr", {"kind": "boolean"}, max_values=None).metrics["m"].domain


@pytest.mark.parametrize(
    ("domain", "value", "index"),
    [
        (NUMBERS, np.uint8(3), 3),
        (RANGES, np.float32(10), 1),
        (CITY, np.array([40.5, -74.3]), 0),
        (BOOLEAN, np.False_, 0),
        (BOOLEAN, np.True_, 1),
    ],
)
def test_indices(domain, value, index):
    assert domain.index(value) == index
    assert type(domain.index(value)) is int


@pytest.mark.parametrize("value", [np.True_, np.array([1, 2])])
def test_what_is_no_integer_is_refused(value):
    with pytest.raises(errors.BadValueError):
        NUMBERS.index(value)


def test_an_array_that_cannot_be_iterated_is_no_list_of_ids():
    with pytest.raises(errors.InputError):
        testing.memory_client(plan_of()).acknowledge(np.array(1))
