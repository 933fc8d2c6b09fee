"""Estimates of a number, from the answers to its thresholds."""
