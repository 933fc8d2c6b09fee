"""Which column of a user's file plays which part: by its usual names, or as an option says."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from hushcount.analysis.dataset.sheet import Sheet, fold, is_figure, quote, words

NONE = "none"
"""In place of a column's name: use no column for this part."""


@dataclass(frozen=True)
class Role:
    """A part that a column can play. `names` are folded, in tiers from the most telling."""

    option: str
    names: tuple[str, ...]
    """Each tier is a string of names with spaces between."""
    parts: str = ""
    """Words that mark a longer heading, as lat does pickup_lat."""

    def known(self) -> set[str]:
        return set(" ".join(self.names).split())

    def led_by(self, name: str) -> "Role":
        return Role(self.option, (fold(name), *self.names), self.parts)


LATITUDE = Role("--latitude", ("latitude lat decimallatitude latitud breitengrad",), "latitude lat")
LONGITUDE = Role(
    "--longitude",
    ("longitude lon lng long decimallongitude longitud längengrad",),
    "longitude lon lng",
)
VALUE = Role(
    "--value",
    (
        "value values candidate candidates string category",
        "hostname hostnames host hosts domain url word term",
        "name label item",
    ),
)
WEIGHT = Role(
    "--weight",
    (
        "weight weights",
        "devices users people population pop inhabitants visitors installs count counts n "
        "frequency freq share percent probability",
        "visits sessions",
        "pageviews views hits",
    ),
    "weight population count users devices",
)
DEVICE = Role(
    "--id",
    (
        "device deviceid user userid client clientid participant participantid installid",
        "track trackid trip tripid session sessionid vehicle vehicleid",
    ),
    "id uid uuid",
)
TIME = Role("--time", ("time timestamp datetime ts",), "time timestamp datetime")
DATE = Role("--time", ("date day",), "date")


def known_names(roles: Iterable[Role], named: Iterable[str | None]) -> set[str]:
    """The folded headings that mark a row as the header."""
    usual = {name for role in roles for name in role.known()}
    return usual | {fold(name) for name in named if name and not name.isdigit()} - {NONE, ""}


class Finder:
    """Gives each column to one role at most."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.free = [index for index, heading in enumerate(sheet.headings) if heading]

    def matches(self, role: Role) -> list[int]:
        """The free columns in the role's first tier that has any."""
        headings = self.sheet.headings
        for tier in role.names:
            if found := [i for i in self.free if fold(headings[i]) in tier.split()]:
                return found
        return [i for i in self.free if set(words(headings[i])) & set(role.parts.split())]

    def named(self, role: Role, name: str) -> int | None:
        """The column with this heading, or else this number."""
        headings = self.sheet.headings
        if name == NONE and role in (WEIGHT, DEVICE, TIME):
            return None
        found = [i for i, heading in enumerate(headings) if heading == name.strip()]
        found = found or [i for i, h in enumerate(headings) if fold(name) and fold(h) == fold(name)]
        if not found and name.isdecimal() and len(name) < 9 and 0 < int(name) <= len(headings):
            found = [int(name) - 1]
        if not found:
            self.missing(role, f"is named {quote(name)}")
        return self.take(role, found)

    def take(self, role: Role, found: Sequence[int]) -> int | None:
        if len(found) > 1:
            choices = " or ".join(f"{quote(self.sheet.headings[i])} ({i + 1})" for i in found[:8])
            self.sheet.fail(
                f"the {role.option[2:]} may be column {choices}; "
                f"choose with {role.option} and its name or number"
            )
        self.free = [index for index in self.free if index not in found]
        return found[0] if found else None

    def need(self, role: Role, found: Sequence[int]) -> int:
        index = self.take(role, found)
        if index is None:
            self.missing(role, f"has a usual name for the {role.option[2:]}")
        return index

    def missing(self, role: Role, what: str) -> NoReturn:
        headings = self.sheet.headings
        listed = ", ".join(map(quote, headings[:20])) + (", ..." if len(headings) > 20 else "")
        seen = f"the columns are {listed}"
        if self.sheet.header_line is None:
            seen = f"no header was found, so {seen}"
        self.sheet.fail(f"no column {what}; {seen}; choose one with {role.option}")

    def sample(self, index: int) -> list[str]:
        """The column's first cells, less the empty ones."""
        return [c for _, cells in self.sheet.sample for c in cells[index : index + 1] if c]

    def figures(self, wanted: bool) -> list[int]:
        """The free columns that hold mostly figures, or those that do not."""
        samples = {index: self.sample(index) for index in self.free}
        return [
            index
            for index, cells in samples.items()
            if cells and (2 * sum(map(is_figure, cells)) > len(cells)) == wanted
        ]
