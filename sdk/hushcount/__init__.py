"""On-device local differential privacy.

value -> domains -> mechanisms (encoding, permanent response, instantaneous response) -> report
"""

from hushcount import errors, keys, testing
from hushcount.client import Client
from hushcount.domains import OUTSIDE
from hushcount.errors import Error
from hushcount.metric import Metric
from hushcount.plan import Plan
from hushcount.privacy import Privacy
from hushcount.report import Report

__version__ = "0.1.0"

__all__ = [
    "OUTSIDE",
    "Client",
    "Error",
    "Metric",
    "Plan",
    "Privacy",
    "Report",
    "errors",
    "keys",
    "testing",
]
