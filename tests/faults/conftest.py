import os

import pytest

from tests.support import need


@pytest.fixture
def path(tmp_path):
    need(os.name == "posix", "the fault tests use POSIX calls")
    return tmp_path / "state.bin"
