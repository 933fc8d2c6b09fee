"""The server side: reports -> tally -> estimates with error bars. Importing it needs only numpy."""

from hushcount.analysis.bloom import BitCounts
from hushcount.analysis.cluster import read_tallies_with_dask
from hushcount.analysis.estimate import Estimate, RankBands, Region, combine
from hushcount.analysis.intake import Problem
from hushcount.analysis.precision import standard_error
from hushcount.analysis.reading import Reading, read_tallies
from hushcount.analysis.tally import Tally

__all__ = [
    "BitCounts",
    "Estimate",
    "Problem",
    "RankBands",
    "Reading",
    "Region",
    "Tally",
    "combine",
    "read_tallies",
    "read_tallies_with_dask",
    "standard_error",
]
