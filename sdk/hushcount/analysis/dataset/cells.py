"""Decoding a CSV file's text, and helpers for its columns, headings and errors."""

import gzip
import os
import re
import zlib
from dataclasses import dataclass
from typing import NoReturn
from unicodedata import normalize

import numpy as np

from hushcount.analysis.arrays import Bools
from hushcount.errors import InputError

MAX_BYTES = 256 << 20
# What spreadsheets save. Given every encoding to choose from, chardet misreads short files.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "mac-roman", "big5"]
_ENCODINGS += ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030"]


class CsvError(InputError):
    """A file cannot be read. `plain` is the message without advice on command-line options."""

    def __init__(self, path: str, line: int | None, problem: str, option: str = "") -> None:
        self.plain = f"{path}{f', line {line}' if line else ''}: {problem}"
        super().__init__(path, line, problem, option)

    def __str__(self) -> str:
        return "; ".join(filter(None, (self.plain, self.args[3])))


class Source:
    """A file that holds text, gzipped or not, and the sentences that say how it was read."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        import chardet  # Commands that read no table start without it.

        self.path = name = os.fsdecode(path)
        try:
            with (gzip.open if name.lower().endswith(".gz") else open)(name, "rb") as file:
                data = self.data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise CsvError(name, None, f"is over {MAX_BYTES >> 20} MiB; use a sample")
            found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
            self.encoding = found["encoding"] or "utf-8"
            if "\0" in data.decode(self.encoding):
                raise UnicodeError
        except (OSError, EOFError, zlib.error) as cause:
            reason = getattr(cause, "strerror", None) or "the gzip is damaged"
            raise CsvError(name, None, f"cannot be read: {reason}") from None
        except UnicodeError:
            raise CsvError(name, None, "is not text; save it as CSV UTF-8") from None
        sure = data.isascii() or self.encoding.lower().startswith("utf")
        self.notes = [] if sure else [f"Read as {self.encoding}; if that is wrong, save as UTF-8."]


@dataclass(eq=False, repr=False)
class Column:
    """The cells under one heading, and the line of each."""

    path: str
    heading: str
    cells: list[str]
    lines: list[int]
    skipped: Bools | None = None
    """Marks the rows with a bad cell, where those are to be left out."""

    @property
    def empty(self) -> Bools:
        return ~np.fromiter(map(bool, self.cells), bool, len(self.cells))

    def fail(self, row: int | np.intp, problem: str, option: str = "") -> NoReturn:
        cell = f"{quote(self.cells[row])} in " * bool(self.cells[row]) + "column"
        raise CsvError(
            self.path, self.lines[row], f"{cell} {quote(self.heading)} {problem}", option
        )

    def reject(self, wrong: Bools, problem: str) -> None:
        """Refuse the first of these rows, or mark them all. Empty cells are judged elsewhere."""
        rows = [row for row in np.flatnonzero(wrong).tolist() if self.cells[row]]
        if rows and (self.skipped is None or wrong.all()):
            option = f"pass --skip-bad to leave out such rows ({len(rows):,} of {wrong.size:,})"
            self.fail(rows[0], problem, "" if wrong.all() else option)
        if self.skipped is not None:
            self.skipped[rows] = True


def words(heading: str) -> list[str]:
    """A heading's words in lower case, less any unit: "gpsLat (deg)" gives gps and lat."""
    bare = re.sub(r"\([^()]*\)|\[[^\[\]]*\]", " ", normalize("NFKC", heading[:200]))
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=GPS)", " ", bare).casefold())


def fold(heading: str) -> str:
    """A heading as one lower-case word, for comparing."""
    return "".join(words(heading))


def caseless(text: str) -> str:
    """Text without regard to case and spacing."""
    return " ".join(normalize("NFKC", text[:4097]).casefold().split())


def quote(cell: str) -> str:
    """A cell for a message: short, and without control characters."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a heading."""
    return bool(re.fullmatch(r"[-+−(]?[.,]?\d[\d\s.,:/'\u2019+\-TZeE%)]*", cell))
