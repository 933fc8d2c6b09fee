"""What a file of results holds back."""

SMALLEST_CROWD = 20
"""A period with fewer reports has no figures there."""
