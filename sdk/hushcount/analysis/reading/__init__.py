"""From files of reports, in any of their forms, to tallies."""
