"""Reads a track to replay, from CSV or GPX. No message quotes a position."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from demo_app.logic.positions import Position
from hushcount.errors import InputError

MAX_BYTES = 64 << 20
_HEADER_WITHIN = 30
_LATITUDE = re.compile(r"\W*lat(itude)?(?![a-z])", re.I)
_LONGITUDE = re.compile(r"\W*(lon|lng|long|longitude)(?![a-z])", re.I)

Point = tuple[str, str, str]
"""Where in the file it is, then its latitude and longitude as written."""


def read_track(path: Path) -> list[Position]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"a track may have at most {MAX_BYTES >> 20} MiB")
    points = _gpx(data) if path.suffix.lower() == ".gpx" else _csv(data)
    track = [_position(*point) for point in points]
    if len(track) < 2:
        raise InputError("a track needs at least two positions")
    return track


def _gpx(data: bytes) -> Iterator[Point]:
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise InputError(f"the file is not valid GPX at line {error.position[0]}") from None
    for number, point in enumerate(root.findall(".//{*}trkpt") or root.findall(".//{*}rtept"), 1):
        yield f"point {number}", point.get("lat", ""), point.get("lon", "")


def _csv(data: bytes) -> Iterator[Point]:
    # Only digits and the two columns' names matter, so text in another code page does no harm.
    lines = data.decode("utf-8-sig", "replace").splitlines()
    try:
        for separator in ",;\t|":
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for header in islice(rows, _HEADER_WITHIN):
                columns = [i for n in (_LATITUDE, _LONGITUDE) for i in _named(header, n)]
                if len(columns) != 2 or not _named(header, _LATITUDE):
                    continue
                for row in rows:
                    if "".join(row[len(header) :]).strip():
                        raise InputError(f"line {rows.line_num} has more cells than the header")
                    cells = [row[i].strip() if i < len(row) else "" for i in columns]
                    if any(cells) and row != header:
                        yield f"line {rows.line_num}", cells[0], cells[1]
                return
    except csv.Error:
        raise InputError("the file is not CSV") from None
    raise InputError("a track is a UTF-8 CSV file with latitude and longitude columns, or GPX")


def _named(header: list[str], name: re.Pattern[str]) -> list[int]:
    found = [i for i, cell in enumerate(header) if name.match(cell)]
    return found if len(found) == 1 else []


def _position(where: str, *written: str) -> Position:
    try:
        latitude, longitude = (float(w.replace(",", ".").replace("−", "-")) for w in written)
    except ValueError:
        raise InputError(f"{where} needs a latitude and a longitude in decimal degrees") from None
    if not (-90 <= latitude <= 90 and -180 <= longitude <= 180):
        raise InputError(f"{where} is not on Earth: latitude is within ±90, longitude within ±180")
    return latitude, longitude
