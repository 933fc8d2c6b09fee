import os

import pytest

from hushcount import Client, keys, testing
from tests.support import NOW


class Device:
    """A store on disk, and a clock."""

    key = keys.Raw(bytes(range(32)))

    def __init__(self, path):
        self.path = path
        self.clock = testing.Clock(NOW)

    def open(self, plan):
        return Client.open(self.path, plan, key=self.key, clock=self.clock)


@pytest.fixture
def handset(tmp_path):
    return Device(tmp_path / "state.bin")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """With one such variable set, macOS's and Windows's own settings are not read either."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")
