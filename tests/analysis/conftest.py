from types import SimpleNamespace
from unittest import mock

import pytest

from hushcount.analysis.periods import arrivals
from tests.support import NOW


@pytest.fixture(autouse=True, scope="module")
def long_after():
    """The periods of these tests have fixed dates, and must not be open when those days come."""
    with mock.patch.object(arrivals, "time", SimpleNamespace(time=lambda: NOW + 999 * 86400)):
        yield
