"""Step 1: read files of reports, in any of their forms, into tallies."""
