from tests.analysis.conftest import long_after  # noqa: F401
