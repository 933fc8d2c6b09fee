import hashlib

import pytest

from tests.demo_app.collector import reserve
from tests.demo_app.driver import xvfb
from tests.demo_app.rig import Rig


@pytest.fixture(scope="session")
def display():
    with xvfb() as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROBE_FPS", "250")  # Each question to the window waits for a frame.
        yield name


@pytest.fixture
def cheap_scrypt(monkeypatch):
    """The real cost is tested on the first release's store, and in the real window."""
    scrypt = hashlib.scrypt
    monkeypatch.setattr(hashlib, "scrypt", lambda text, **cost: scrypt(text, **cost | {"n": 16}))


@pytest.fixture
def rig(tmp_path, monkeypatch):
    folder = tmp_path / "state"
    folder.mkdir()
    with reserve() as holder:
        rig = Rig(folder, monkeypatch, holder)
        yield rig
        rig.close()
