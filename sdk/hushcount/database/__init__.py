"""The collector's SQLite file: the plans it has served, their reports, and counts by period.

The collector writes it and the analysis reads it. It needs neither of them.
"""

from hushcount.database.connection import DatabaseError
from hushcount.database.reading import read_period, read_plans, read_reports
from hushcount.database.writing import Database

__all__ = ["Database", "DatabaseError", "read_period", "read_plans", "read_reports"]
