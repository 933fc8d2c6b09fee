"""Reading GeoJSON and shapely objects as valid polygons in longitude and latitude."""

import json
import os
import re
import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hushcount.errors import InputError

if TYPE_CHECKING:
    from shapely import Geometry

MOST_BYTES = 1 << 28

_CONVERT = "convert it to longitude and latitude, as with ogr2ogr -t_srs EPSG:4326"
_PIECES = 256  # of an outline, since a straight edge in a projection is a curve in degrees


class NoShapeError(InputError):
    """A region has no area to count in."""


def polygon_of(region: Any, system: Any = None) -> "Geometry":
    """One polygon from a geometry, a feature or a collection. Overlaps count once.

    `system` is the `crs` member of whatever holds the region.
    """
    import shapely
    from shapely.errors import ShapelyError
    from shapely.geometry import shape

    if not isinstance(region, shapely.Geometry):
        region = getattr(region, "__geo_interface__", region)
        try:
            system = region.get("crs") or system
            if region["type"] == "FeatureCollection":
                parts = [each for each in region["features"] if each["geometry"]]
                return polygon_of(shapely.union_all([polygon_of(p, system) for p in parts]))
            if "geometry" in region or region["type"] == "Feature":
                if not region.get("geometry"):
                    raise NoShapeError("it has no geometry")
                return polygon_of(region["geometry"], system)
            with np.errstate(invalid="ignore"):
                region = shape(region)
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError, ShapelyError):
            raise NoShapeError("its type or coordinates are not a GeoJSON polygon's") from None
    if not np.isfinite(shapely.get_coordinates(region)).all():
        raise NoShapeError("a coordinate is not a number")
    # A ring that crosses itself, and parts that overlap, are common in real files.
    areas = areas_of(shapely.make_valid(region, method="structure", keep_collapsed=False))
    if not areas:
        raise NoShapeError(f"a region must have an area, and this {region.geom_type} has none")
    polygon = shapely.union_all(areas)
    if not system:
        _check_degrees(region)
        return polygon
    return polygon_of(_in_degrees(polygon, region, system))


def areas_of(geometry: Any) -> list[Any]:
    """The polygons in any geometry, without its lines and points."""
    if geometry.geom_type == "Polygon":
        return [] if geometry.is_empty else [geometry]
    return [area for part in getattr(geometry, "geoms", ()) for area in areas_of(part)]


def _in_degrees(polygon: Any, as_given: Any, system: Any) -> Any:
    import shapely

    name = system.get("properties") if isinstance(system, Mapping) else system
    name = str(name.get("name", name.get("code", name)) if isinstance(name, Mapping) else name)
    transform, projected = _transformation(name)
    if not projected:
        _check_degrees(as_given)
    elif np.abs(polygon.bounds).max() <= 360:
        raise InputError(f"the coordinates look like degrees, but the system is {name[:60]!r}")
    else:
        polygon = shapely.segmentize(polygon, polygon.length / _PIECES)
    moved = shapely.transform(polygon, transform, interleaved=False)
    if not np.isfinite(shapely.get_coordinates(moved)).all():
        raise InputError(f"the coordinates do not fit the system {name[:60]!r}")
    # Longitudes run on past 180, so that the antimeridian tears no polygon.
    middle, _ = transform(*polygon.envelope.centroid.coords[0])
    return shapely.transform(moved, lambda xy: xy - np.round((xy - middle) / 360) * [360, 0])


@lru_cache(maxsize=4)
def _transformation(name: str) -> tuple[Any, bool]:
    """From a system's x and y to longitude and latitude, and whether it is a projection."""
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    with suppress(ProjError, UnicodeError):
        source = CRS(name)
        # PROJ takes a mere word for any system whose name contains it.
        if re.search(r"\d", name) and (source.is_geographic or source.is_projected):
            moving = Transformer.from_crs(source, "EPSG:4326", always_xy=True)
            return moving.transform, source.is_projected
    raise InputError(f"the system {name[:60]!r} is not known; {_CONVERT}")


def _check_degrees(geometry: Any) -> None:
    import shapely

    x, y = shapely.get_coordinates(geometry).T
    if (np.abs(x) <= 90).all() and 90 < np.abs(y).max(initial=0) <= 180:
        raise InputError("a latitude is past 90; a position is longitude first, then latitude")
    if (np.abs(x) > 360).any() or (np.abs(y) > 90 + 1e-7).any():
        raise InputError(f"the coordinates are not degrees, and have no crs; {_CONVERT}")
    points, ring = shapely.get_coordinates(shapely.get_rings(areas_of(geometry)), return_index=True)
    edge = np.abs(np.abs(points[:, 0]) - 180) < 1e-6
    long = (np.abs(np.diff(points[:, 0])) > 180) & (np.diff(ring) == 0) & ~(edge[1:] & edge[:-1])
    if long.any():
        raise InputError(
            "an edge spans over 180 degrees, and could go either way round the Earth; cut the "
            "polygon at the antimeridian, or write its longitudes past 180, such as 181 for -179"
        )


def read_regions(path: str | os.PathLike[str], name: str | None = None) -> dict[str, "Geometry"]:
    """The polygons of a GeoJSON file, by the property that `name` gives or that looks like one.

    A feature without a usable shape is left out, with a warning.
    """
    regions, left_out = read_features(path, name)
    for region, cause in left_out.items():
        warnings.warn(f"{path}: left out {region!r}: {cause}", stacklevel=2)
    return regions


def read_features(
    path: str | os.PathLike[str], key: str | None
) -> tuple[dict[str, "Geometry"], dict[str, str]]:
    """The polygons by name, and why each of the other features has no usable shape."""
    regions, left_out, where = {}, {}, f"{path}"
    try:
        features, system = _features(path)
        for name, feature in zip(_names(features, key, Path(path).stem), features, strict=True):
            where = f"{path}: {name[:80]!r}"
            try:
                regions[name] = polygon_of({"type": "Feature"} | feature, system)
            except NoShapeError as cause:
                left_out[name] = str(cause)
                if len(left_out) == len(features):
                    raise
    except OSError as cause:
        raise InputError(f"{path}: cannot be read: {cause.strerror}") from None
    except InputError as cause:
        raise InputError(f"{where}: {cause}") from None
    return regions, left_out


def _features(path: str | os.PathLike[str]) -> tuple[list[dict[str, Any]], Any]:
    """A GeoJSON file's features, and its `crs` member."""
    with open(path, "rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise InputError(f"it is over {MOST_BYTES >> 20} MB; simplify its polygons")
    try:
        data, system = json.loads(content), None
    except json.JSONDecodeError as cause:
        raise InputError(f"not GeoJSON: {cause.msg} in line {cause.lineno:,}") from None
    except (ValueError, RecursionError):
        raise InputError("not GeoJSON in UTF-8; convert a shapefile with ogr2ogr") from None
    if isinstance(data, dict):
        if data.get("type") == "Topology":
            raise InputError("this is TopoJSON; convert it to GeoJSON")
        data, system = data.get("features", [data]), data.get("crs")
    if not isinstance(data, list) or not data or not all(isinstance(each, dict) for each in data):
        raise InputError("it holds no GeoJSON features")
    return data, system


def _names(features: list[dict[str, Any]], key: str | None, alone: str) -> list[str]:
    tables = [p if isinstance(p := each.get("properties"), dict) else {} for each in features]
    keys = list(dict.fromkeys(key for table in tables for key in table))
    choice = f"one of the features' properties: {', '.join(keys[:30]) or 'they have none'}"
    if key is not None and key not in keys:
        raise InputError(f"a region's name must be {choice}")
    if key is None and keys:
        shaped = [t for t, each in zip(tables, features, strict=True) if each.get("geometry")]
        shaped = shaped or tables
        texts = [k for k in keys if all(isinstance(table.get(k), str) for table in shaped)]
        apart = [k for k in texts if len({table[k] for table in shaped}) == len(shaped)]
        likely = [k for k in keys if k.lower() == "name"]
        likely = likely or [k for k in apart if re.search("name|^nom", k, re.IGNORECASE)][:1]
        if len(likely := likely or apart) != 1 and len(features) > 1:
            raise InputError(f"say what names a region (--region-name), {choice}")
        key = likely[0] if likely else None
    names, seen = [], Counter[str]()
    for number, (feature, table) in enumerate(zip(features, tables, strict=True), 1):
        given = table.get(key), feature.get("id"), f"region {number}" if features[1:] else alone
        text = base = str(next(each for each in given if each not in (None, "")))
        while text in seen:  # Two districts may share a name.
            seen[base] += 1
            text = f"{base} ({seen[base]})"
        seen[text] = 1
        names.append(text)
    return names
