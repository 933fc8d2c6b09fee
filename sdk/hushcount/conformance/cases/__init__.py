"""Builds the requests of the vectors, with one module for each group of cases.

`for_metric(label, metric)` drafts the cases that suit any metric. `targeted()` drafts those of the
shipped suite that test for particular bugs. Use only characters that Unicode 13 had assigned,
because their NFC never changes.
"""
