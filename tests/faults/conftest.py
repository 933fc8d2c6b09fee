import os

import pytest

from tests.support import need


@pytest.fixture
def path(tmp_path, monkeypatch):
    need(os.name == "posix", "the fault tests use POSIX calls")
    # The kernel keeps what a killed process wrote, so these tests need not wait for the disk.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    return tmp_path / "state.bin"
