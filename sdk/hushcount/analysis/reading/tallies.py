"""From files of reports to a tally for each version of a metric."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hushcount.analysis import saving
from hushcount.analysis.reading import sources
from hushcount.analysis.reading.reading import Reading
from hushcount.analysis.reading.repeats import Census, Repeats
from hushcount.analysis.reading.saved import add_saved
from hushcount.analysis.reading.sorting import MOST_PLACES, Problem, Sorter
from hushcount.analysis.tally import Tally
from hushcount.core.metric import Metric
from hushcount.errors import InputError, PlanConflictError
from hushcount.plans.plan import Plan

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


class Version(NamedTuple):
    metric: Metric
    periods: frozenset[int]
    """Every length that the plans give its period."""

    def tally(self) -> Tally:
        tally = Tally(Plan({self.metric.name: self.metric}), self.metric.name)
        tally._planned = self.periods
        return tally


@dataclass(frozen=True)
class Draft:
    """A first reading of some files. It has counted repeated ids twice, and no saved tally."""

    reading: Reading
    ids: Census = field(default_factory=Census)
    saved: tuple[Path, ...] = ()
    refused: tuple[Path, ...] = ()
    """Files of which nothing was counted."""


def read_tallies(plans: Plan | Iterable[Plan], metric_name: str, paths: Paths) -> Reading:
    """Stream files into a tally for each version of a metric that the plans hold.

    A file holds JSON Lines or binary reports, gzipped or not, or is a collector's database or a
    saved tally. A folder stands for the files in it.
    """
    versions, files = list_versions(plans, metric_name), list_files(paths)
    return finish(gather(read_file(versions, path) for path in files), versions, files)


def read_plan_tallies(plans: Plan | Iterable[Plan], paths: Paths) -> dict[str, Reading]:
    """As `read_tallies` for each metric, in one pass. Each reading has all the files' problems."""
    listed = _plans(plans)
    names = list(dict.fromkeys(name for plan in listed for name in plan.metrics))
    versions = [version for name in names for version in list_versions(listed, name)]
    files = list_files(paths)
    whole = finish(gather(read_file(versions, path) for path in files), versions, files)
    return {
        name: replace(whole, tallies=tuple(t for t in whole.tallies if t.metric.name == name))
        for name in names
    }


def _plans(plans: Plan | Iterable[Plan]) -> list[Plan]:
    listed = list(plans) if isinstance(plans, Iterable) else [plans]
    if not listed or not all(isinstance(plan, Plan) for plan in listed):
        raise InputError("plans must be a Plan, or a list with a Plan for each version")
    return listed


def finish(draft: Draft, versions: list[Version], files: list[Path]) -> Reading:
    """Count each id once, by reading again if any repeats, and add the saved tallies."""
    if (repeated := draft.ids.repeated()).size:
        if pipes := [path for path in files if not path.is_file()]:
            raise InputError(
                f"{pipes[0]}: ids repeat, and a pipe cannot be read again; save it to a file"
            )
        repeats, refused = Repeats(repeated), set(draft.refused)
        # An id in a file that is refused must not stand in the way of its copy in a sound one.
        draft = gather(read_file(versions, p, None if p in refused else repeats) for p in files)
    return add_saved(draft.reading, draft.saved)


def list_versions(plans: Plan | Iterable[Plan], name: str) -> list[Version]:
    """Each version of the metric, oldest first, as the first plan that has it gives it."""
    listed = _plans(plans)
    versions: dict[int, Version] = {}
    for plan in [plan for plan in listed if name in plan.metrics] or listed:
        metric = plan.metric(name)
        known, periods = versions.get(metric.version, (metric, frozenset[int]()))
        if known.fingerprint != metric.fingerprint:
            raise PlanConflictError(
                f"two plans give version {metric.version} of metric {name!r} different meanings"
            )
        versions[metric.version] = Version(known, periods | {metric.period})
    return [versions[version] for version in sorted(versions)]


def list_files(paths: Paths) -> list[Path]:
    """Each file once, however often it is named. Hidden files in a folder are passed over."""
    files: dict[object, Path] = {}
    try:
        for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
            for file in _inside(path) if path.is_dir() else [path]:
                status = file.stat()  # Some file systems number no files.
                files.setdefault((status.st_dev, status.st_ino or os.path.realpath(file)), file)
    except OSError as cause:
        raise InputError(f"{cause.filename}: cannot be read: {cause.strerror}") from None
    except (TypeError, ValueError):
        raise InputError("paths must be a file or folder, or a list of them") from None
    if not files:
        raise InputError("there are no files of reports to read")
    return list(files.values())


def _inside(folder: Path) -> Iterable[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and not path.name.endswith(_SQLITE_SIDE_FILES):
            yield from _inside(path) if path.is_dir() else [path]


def read_file(versions: list[Version], path: Path, repeats: Repeats | None = None) -> Draft:
    tallies, ids = tuple(version.tally() for version in versions), Census()
    sorter = Sorter(tallies, str(path), repeats or ids)
    marks = [tally.metric.name.encode() + tally.metric.fingerprint for tally in tallies]
    try:
        with open(path, "rb") as file:
            if file.peek(len(saving.MAGIC)).startswith(saving.MAGIC):
                return Draft(Reading(tallies), saved=(path,))
            for block in sources.blocks(path, file, marks):
                sorter.take(block)
    except sources.BadGzipError as cause:
        empty = _marked(tuple(version.tally() for version in versions), path, "all")
        return Draft(Reading(empty, (Problem(str(cause), 1, (str(path),)),)), refused=(path,))
    except OSError as cause:
        raise InputError(f"{path}: cannot be read: {cause.strerror}") from None
    if sorter.damaged:
        _marked(tallies, path, "some")
    return Draft(Reading(tallies, tuple(sorter.problems()), sorter.others), ids)


def _marked(tallies: tuple[Tally, ...], path: Path, lost: str) -> tuple[Tally, ...]:
    for tally in tallies:
        tally.damage = (f"{path.name} is cut short or damaged: {lost} of its reports are missing.",)
    return tallies


def gather(drafts: Iterable[Draft]) -> Draft:
    """One or more drafts as one, whose tallies are those of the first with the rest merged in."""
    rest = iter(drafts)
    first = next(rest)
    problems = {problem.cause: problem for problem in first.reading.problems}
    others, saved, refused = first.reading.others, [*first.saved], [*first.refused]
    for draft in rest:
        for tally, more in zip(first.reading.tallies, draft.reading.tallies, strict=True):
            tally.merge(more, disjoint=True)  # `finish` sees to repeated ids.
        first.ids.merge(draft.ids)
        others += draft.reading.others
        saved += draft.saved
        refused += draft.refused
        for problem in draft.reading.problems:
            known = problems.get(problem.cause, Problem(problem.cause, 0, ()))
            places = (known.places + problem.places)[:MOST_PLACES]
            problems[problem.cause] = replace(
                problem, count=known.count + problem.count, places=places
            )
    reading = replace(first.reading, problems=tuple(problems.values()), others=others)
    return Draft(reading, first.ids, tuple(saved), tuple(refused))
