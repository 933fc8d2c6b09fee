"""Adding saved tallies to a reading."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hushcount.analysis.reading.reading import Reading
from hushcount.analysis.reading.sorting import MOST_PLACES, Problem
from hushcount.analysis.reading.upgrading import upgrade_steps
from hushcount.analysis.tally import Tally
from hushcount.errors import InputError

_TWICE = "other files hold these reports too, so they were counted already"


def add_saved(reading: Reading, paths: Sequence[Path]) -> Reading:
    """Each file is loaded twice, so that the memory need not hold them all."""
    found: dict[bytes, list[Path]] = {tally.metric.fingerprint: [] for tally in reading.tallies}
    others, given = reading.others, reading.reports
    for path in paths:
        saved = Tally.load(path)
        if all(saved.metric.name != tally.metric.name for tally in reading.tallies):
            others += saved.reports
        elif saved.metric.fingerprint not in found:
            unknown = "the tally is of a version that is in none of the plans given"
            steps = upgrade_steps(tally.metric for tally in reading.tallies)
            raise InputError(f"{path}: {steps.get(saved.metric.fingerprint, unknown)}")
        else:
            found[saved.metric.fingerprint].append(path)
            given += saved.reports
    places: list[str] = []
    for tally in reading.tallies:
        if own := found[tally.metric.fingerprint]:
            places += tally._unite(map(Tally.load, own), "the files of reports")
    repeats = Problem(_TWICE, given - reading.reports, tuple(dict.fromkeys(places))[:MOST_PLACES])
    return replace(reading, problems=reading.problems + (repeats,) * bool(places), others=others)
