"""The reasoning behind the vectors: one module for each group.

`for_metric(label, metric)` drafts the cases that suit any metric, and `aimed()` those that the
shipped suite aims at particular bugs. Use only characters that Unicode 13 had assigned: their NFC
never changes.
"""
