"""From a tally's integers to counts, their errors, and what may be published."""
