"""Step 2: add reports up into tallies, and merge and save those."""
