"""Step 3: turn a tally's sums into estimates with error bars."""
