"""From rappor's bit counts to counts of values, by regression."""
