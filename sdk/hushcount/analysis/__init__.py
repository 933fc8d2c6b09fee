"""The server side: reports -> tally -> estimates with error bars. Importing it needs only numpy."""

from hushcount.analysis.estimate import Estimate, RankBands, Region, combine
from hushcount.analysis.rappor.bloom import BitCounts
from hushcount.analysis.reading.cluster import read_tallies_with_dask
from hushcount.analysis.reading.files import Reading, read_tallies
from hushcount.analysis.reading.intake import Problem
from hushcount.analysis.stats.precision import standard_error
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
