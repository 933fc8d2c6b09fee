"""Reads a track to replay, from CSV or GPX."""

from pathlib import Path

from demo_app.logic.positions import Position
from hushcount import Metric
from hushcount.errors import BadValueError, InputError

MAX_BYTES = 64 << 20


def read_track(path: Path, metric: Metric) -> list[Position]:
    from hushcount.analysis.dataset import Options, read_dataset  # Only a desktop needs them.

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a track may have at most {MAX_BYTES >> 20} MiB")
    if path.suffix.lower() == ".gpx":
        track = _read_gpx(path, metric)
    else:  # A logger leaves the position empty while it has no fix.
        track = list(read_dataset(path, metric, Options(skip_empty=True)).values)
    if len(track) < 2:
        raise InputError("a track needs at least two positions")
    return track


def _read_gpx(path: Path, metric: Metric) -> list[Position]:
    from xml.etree import ElementTree

    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"the file is not valid GPX at line {error.position[0]}") from None
    track = []
    for number, point in enumerate(root.findall(".//{*}trkpt") or root.findall(".//{*}rtept"), 1):
        try:
            track.append((float(point.get("lat", "")), float(point.get("lon", ""))))
            metric.domain.index(track[-1])
        except (ValueError, BadValueError):
            raise InputError(f"point {number} needs a lat and a lon on Earth, in degrees") from None
    return track
