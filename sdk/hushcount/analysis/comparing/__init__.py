"""Step 4: compare estimates, and follow a metric over time."""
