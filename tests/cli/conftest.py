import pytest

from tests.analysis.conftest import long_after  # noqa: F401


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    """Tables wrap at COLUMNS, which GNU readline sets to 80 in the workers of `pytest -n`."""
    monkeypatch.setenv("COLUMNS", "100")
