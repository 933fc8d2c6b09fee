"""The statistics that every step shares: variances, intervals and tests."""
