"""Small helpers that tests in every folder share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def need(condition, why):
    """Skip for want of an outside program; in CI, where nothing may skip, fail."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
