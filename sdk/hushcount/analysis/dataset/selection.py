"""Choosing a CSV file's columns for the value, weight, id and time, by heading or by option."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from hushcount.analysis.dataset.cells import CsvError, Source, fold, is_figure, quote, words
from hushcount.analysis.dataset.sheet import LINES, as_list, read_sheet
from hushcount.analysis.dataset.times import CLOCK

_OPTIONAL = ("weight", "id", "time")
PARTS = ("latitude", "longitude", "value", *_OPTIONAL)
# Folded headings, in tiers from the most preferred.
_USUAL = {
    "latitude": "latitude lat decimallatitude latitud breitengrad",
    "longitude": "longitude lon lng long decimallongitude longitud längengrad",
    "N/S": "ns northsouth latns latref latdir lathem latituderef gpslatituderef",
    "E/W": "ew eastwest lonew lonref londir lonhem longituderef gpslongituderef",
    "value": "value values candidate candidates string category;"
    "hostname hostnames host hosts domain url word term searchterm; name label item",
    "weight": "weight weights; devices users people population pop inhabitants visitors installs "
    "count counts usercount devicecount n frequency freq share percent probability;"
    "activeusers totalusers; visits sessions; pageviews views hits",
    "id": "device deviceid user userid client clientid participant participantid installid "
    "userpseudoid; track trackid trip tripid session sessionid vehicle vehicleid; id uid uuid",
    "time": "time timestamp datetime ts",
    "date": "date day",
}
# Words that mark a longer heading, as lat does pickup_lat. No weight or id is taken by a word.
_WORDS = {"latitude": "latitude lat", "longitude": "longitude lon lng", "date": "date"}
_WORDS["time"] = "time timestamp datetime"
_MASS = re.compile(r"\b(k?g|lbs?|oz|tons?|tonnes?)\b", re.IGNORECASE)
_COUNTING = {"weight", "population", "count", "users", "devices"}
_NO_WEIGHTS = {"id", "rank", "index", "time", "timestamp", "date", "day", "year"}
_QUALIFIERS = dict.fromkeys(["unit", "units", "currency"], "value")
_QUALIFIERS |= dict.fromkeys(["tz", "timezone", "utcoffset", "ampm"], "time")
_SIDES = {"N/S": "n|s|north(ern)?|south(ern)?", "E/W": "e|w|east(ern)?|west(ern)?"}
Fits = Callable[[str], bool]
Ambiguity = tuple[int, Callable[[list[str]], object], str, str]
"""An unused column, a test of whether it matters, what it may mean, and the option to settle it."""


def repeats(cells: list[str]) -> bool:
    return len(set(cells)) < len(cells)


class ColumnChooser:
    """Assigns columns to parts, such as "weight". `given` has those that options name."""

    def __init__(self, source: Source, metric: str, given: Mapping[str, str], header: bool) -> None:
        self.given, self.header, self.value_option = given, header, "--value"
        named = {fold(name) for name in given.values() if not name.isdigit()}
        usual = re.findall(r"\w+", " ".join(_USUAL.values()))
        self.known = {*usual, *named, fold(metric)} - {"none", ""}
        self.sheet = read_sheet(source, self.known, header)
        self.chosen: dict[str, int] = {}

    def find_heading(self, fits: Fits | None, otherwise: str, plain: bool = False) -> None:
        """Find the heading of a one-column file. With `plain`, a file may have none."""
        sheet, path, named = self.sheet, self.sheet.source.path, fold(self.given.get("value", ""))
        if sheet.separator != LINES or not self.header:
            return
        top, lines = [fold(row[1][0]) for row in sheet.sample], [-1, *(r[0] for r in sheet.sample)]
        csv = bool(re.search(r"\.[ct]sv(\.gz)?$", path.lower()))
        starts = [at for at in range(len(top))[: 10 if csv else 1] if lines[at + 1] > lines[at] + 1]
        usual = [at for at in starts if top[at] in self.known]
        if named in top[:10] and named and not named.isdigit():
            above = top.index(named) + 1
        elif fits:
            above = next((at for at, row in enumerate(sheet.sample[:5]) if fits(row[1][0])), 1)
        elif (csv and 0 in usual) or (plain and not usual):
            above = 1 if usual else 0
        else:
            line, (cell,) = sheet.sample[min(usual, default=0)]
            fix = f"pass it to {self.value_option} if it is the heading, and else pass {otherwise}"
            raise CsvError(path, line, f"{quote(cell)} may be a heading or a value", fix)
        if above:
            (line, headings), rest = sheet.sample[above - 1], sheet.sample[above:]
            self.sheet = replace(sheet, headings=headings, header_line=line, sample=rest)

    def sample(self, index: int) -> list[str]:
        return [c for _, cells in self.sheet.sample for c in cells[index : index + 1] if c]

    def free(self, fits: Fits | None = None) -> list[int]:
        """The unused columns, or those of them in which most cells fit."""
        used = set(self.chosen.values())
        free = {i: self.sample(i) for i, h in enumerate(self.sheet.headings) if h and i not in used}
        return [i for i, c in free.items() if not fits or 2 * sum(map(fits, c)) > len(c)]

    def usual(self, part: str) -> list[int]:
        """The unused columns in the part's first tier that has any."""
        free = {i: self.sheet.headings[i] for i in self.free()}
        for tier in _USUAL[part].split(";"):
            found = [i for i, h in free.items() if fold(h) in tier.split()]
            if found := [i for i in found if part != "weight" or not _MASS.search(free[i])]:
                return found
        return [i for i, h in free.items() if set(words(h)) & set(_WORDS.get(part, "").split())]

    def take(self, part: str, found: Sequence[int], needed: bool = True) -> None:
        """Give a part its one column, unless it has one or was declined."""
        if part in self.chosen or (self.given.get(part) == "none" and not needed):
            return
        headings = self.sheet.headings
        option = f"choose with {self.value_option if part == 'value' else '--' + part}"
        option = option if part in PARTS else "name a column to leave out with --ignore"
        if len(found) > 1:
            choices = " or ".join(f"{quote(headings[i])} ({i + 1})" for i in found[:8])
            self.sheet.fail(f"the {part} may be column {choices}", option)
        if found:
            self.chosen[part] = found[0]
        elif needed:
            name = self.given.get(part)
            what = f"is named {quote(name)}" if name else f"has a usual name for the {part}"
            lead = "" if self.sheet.header_line else "no header was found, so "
            listed = ", ".join(map(quote, headings[:20])) + ", ..." * (len(headings) > 20)
            self.sheet.fail(f"no column {what}; {lead}the columns are {listed}", option)

    def take_named(self, own: Mapping[str, str]) -> None:
        """Take what options name, by heading or number, and then any part's `own` heading."""
        for part, name in [*self.given.items(), *own.items()]:
            asked, free = part in self.given, self.free()
            headings = [(i, h) for i, h in enumerate(self.sheet.headings) if asked or i in free]
            found = [i for i, heading in headings if heading == name.strip()]
            found = found or [i for i, h in headings if fold(name) and fold(h) == fold(name)]
            found = found or [i for i, _ in headings if name == str(i + 1)]
            self.take(part, found, asked and (name != "none" or part not in _OPTIONAL))

    def take_rest(self, positions: bool, fits: Fits | None) -> None:
        for part in ("N/S", "E/W", "latitude", "longitude") if positions else ():
            self.take(part, self.usual(part), needed="/" not in part)
        # Histories take both an id and a time. A date and a time of day may have a column each.
        devices, times = self.usual("id"), self.usual("time") or self.usual("date")
        if "none" in (self.given.get("id"), self.given.get("time")):
            self.chosen = {part: i for part, i in self.chosen.items() if part not in ("id", "time")}
        elif self.chosen.keys() & {"id", "time"} or (devices and times):
            self.take("id", devices)
            self.take("time", times)
            if all(map(CLOCK.match, self.sample(self.chosen["time"]))):
                self.take("date", self.usual("date"), needed=False)
        self.take("weight", self.usual("weight"), needed=False)
        if not positions:
            self._take_value(fits)

    def _take_value(self, fits: Fits | None) -> None:
        """Choose the value's column. A usual heading counts only if the cells under it fit."""
        found, fitting = self.usual("value"), self.free(fits or (lambda c: not is_figure(c)))
        possible = fitting if fits else sorted({*found, *fitting})
        self.take("value", [i for i in found if i in fitting] or possible or self.free())

    def take_candidates(self, metric: str) -> None:
        self.value_option = "--candidate-column"
        if self.given.get("value") == "line":
            self.sheet, self.given = as_list(self.sheet.source), {}
        else:
            self.find_heading(None, "--candidate-column line", plain=True)
        self.take_named({"value": metric})
        self.value_option += ", or pass --candidate-column line for one value a line"
        if not self.sheet.header_line and len(self.sheet.headings) > 1:
            self.take("value", [])  # The separators may be part of the values.
        self._take_value(None)

    def ambiguities(self, tabulated: bool) -> Iterator[Ambiguity]:
        """Unused columns that may matter. With `tabulated`, any figures may be counts."""
        used, figures = self.chosen.keys() | self.given.keys(), self.free(is_figure)
        tabulated &= not ("id" in self.chosen or repeats(self.sample(self.chosen.get("value", 0))))
        timed = not used & {"id", "time"} and (self.usual("time") or self.usual("date"))
        varies, negates = (lambda c: len(set(c)) > 1), (lambda c: {x[:1] for x in c} & {*"SsWw"})
        for i in self.free():
            heading, cells = self.sheet.headings[i], {cell.lower() for cell in self.sample(i)}
            said, ignore = set(words(heading)), f"if not, pass --ignore {quote(heading)}"
            counts = said & _COUNTING or (tabulated and not said & _NO_WEIGHTS)
            if counts and i in figures and "weight" not in used:
                yield i, varies, "hold weights", "name it with --weight, or pass --weight none"
            if timed and said & {"id", "uid", "uuid"}:
                yield i, repeats, "tell devices apart", "name it with --id, or pass --id none"
            if (part := _QUALIFIERS.get(fold(heading))) in self.chosen:
                yield i, varies, f"change what the {part} means (if so, convert it)", ignore
            for side, letters in _SIDES.items() if "latitude" in used and cells else ():
                if side not in used and all(re.fullmatch(letters, cell) for cell in cells):
                    yield i, negates, f"hold hemispheres (if so, head it {side})", ignore
