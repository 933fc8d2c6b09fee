"""Computing exactly how much of each of a grid's cells a polygon covers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hushcount.analysis.arrays import Bools, Floats, Ints
from hushcount.analysis.estimating.regions.shapes import areas_of, polygon_of
from hushcount.core.domains import Domain, Grid
from hushcount.core.domains.grid import UNITS
from hushcount.errors import InputError

_WHOLE = 1e-9  # of a cell, which rounding may add or lose


class OffTheMapError(InputError):
    """A polygon covers no part of the grid."""


class Cover(NamedTuple):
    """A polygon on one grid."""

    grid: Grid
    whole: Ints
    """The cells that lie inside."""
    cut: Ints
    parts: Floats
    """The cells that its outline cuts, and the part of each that is inside."""
    leaves: bool
    """Whether some of it lies off the map."""

    def mask(self, *, cut: bool) -> Bools:
        mask = np.zeros(self.grid.size, np.bool_)
        mask[self.whole], mask[self.cut] = True, cut
        return mask


class Covers(dict[str, Cover]):
    """Named polygons on one grid."""

    def __init__(self, grid: Domain, regions: Mapping[str, Any], left_out: Mapping[str, str]):
        self.left_out = dict(left_out)
        """Why each of the other districts has no figure."""
        for name, polygon in regions.items():
            try:
                self[name] = cover(grid, polygon)
            except OffTheMapError as cause:
                self.left_out[name] = str(cause)


def is_polygon(region: object) -> bool:
    """Whether a region is given as GeoJSON or by shapely, and not as cells."""
    return isinstance(region, Mapping | Cover) or hasattr(type(region), "__geo_interface__")


def cover(grid: Domain, region: Any) -> Cover:
    """Lay a polygon in any form on a grid."""
    if isinstance(region, Cover) and region.grid == grid:
        return region
    if not isinstance(grid, Grid):
        raise InputError(f"a polygon is a region of a grid, not of {grid.kind}")
    import shapely

    polygon = polygon_of(region)
    inside = _on_map(grid, polygon)
    if inside.is_empty:
        swapped = shapely.transform(polygon, lambda points: points[:, ::-1])
        if not _on_map(grid, swapped).is_empty:
            raise OffTheMapError(
                "the polygon is off the map, but would be on it with its coordinates swapped; "
                "a position is longitude first, then latitude"
            )
        west, east, south, north = np.divide([grid.west, grid.east, grid.south, grid.north], UNITS)
        raise OffTheMapError(
            f"the polygon is off the map, which has longitudes {west:g} to {east:g} and latitudes "
            f"{south:g} to {north:g}"
        )
    steps = np.array([grid.longitude_step, grid.latitude_step])
    rings = shapely.get_rings(areas_of(shapely.orient_polygons(inside)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points, joined = points / steps, np.diff(ring) == 0
    first = np.floor(points.min(axis=0)).astype(np.int64)
    last = np.minimum(np.ceil(points.max(axis=0)), [grid.columns, grid.rows]).astype(np.int64)
    areas = _areas(points[:-1][joined] - first, points[1:][joined] - first, *(last - first))
    columns, rows = (np.arange(*ends) for ends in zip(first, last, strict=True))
    # Cells on the north and east may be short.
    areas /= np.minimum((grid.north - grid.south) / steps[1] - rows, 1)[:, None]
    areas /= np.minimum(grid.width / steps[0] - columns, 1)
    cells, whole = rows[:, None] * grid.columns + columns, areas > 1 - _WHOLE
    cut = ~whole & (areas > _WHOLE * min(areas.max(), 1))
    leaves = inside.area < (1 - _WHOLE) * _in_units(grid, polygon).area
    return Cover(grid, cells[whole], cells[cut], areas[cut], bool(leaves))


def _in_units(grid: Grid, polygon: Any, turns: int = 0) -> Any:
    """From the grid's corner, rounded as a device rounds its position."""
    import shapely

    corner = np.array([grid.west - turns * 360 * UNITS, grid.south])
    moved = shapely.transform(polygon, lambda points: np.round(points * UNITS) - corner)
    return shapely.make_valid(moved, method="structure", keep_collapsed=False)


def _on_map(grid: Grid, polygon: Any) -> Any:
    import shapely

    west, _, east, _ = (degrees * UNITS - grid.west for degrees in polygon.bounds)
    turns = [n for n in (-1, 0, 1, 2) if -east < n * 360 * UNITS < grid.width - west]
    frame = shapely.box(0, 0, grid.width, grid.north - grid.south)
    pieces = [_in_units(grid, polygon, n).intersection(frame) for n in turns]
    areas = [area for piece in pieces for area in areas_of(piece)]
    return shapely.union_all(areas) if len(turns) > 1 else shapely.MultiPolygon(areas)


def _areas(starts: Floats, ends: Floats, columns: int, rows: int) -> Floats:
    """The area in each unit square, given the edges of anticlockwise rings (Green's theorem).

    Edges are cut at the squares' sides. A piece that falls by h then adds to its square the part
    east of it, and h to every square further east. One that rises takes as much away.
    """
    for axis in (0, 1):
        starts, ends = _cut(starts, ends, axis)
    middle, fall = (starts + ends) / 2, starts[:, 1] - ends[:, 1]
    column, row = np.minimum(middle.astype(np.int64), [columns - 1, rows - 1]).T
    at, east = row * (columns + 1) + column, column + 1 - middle[:, 0]
    size = rows * (columns + 1)
    steps = np.bincount(at, fall * east, size) + np.bincount(at + 1, fall * (1 - east), size)
    return np.asarray(steps.reshape(rows, -1).cumsum(axis=1)[:, :-1], np.float64)


def _cut(starts: Floats, ends: Floats, axis: int) -> tuple[Floats, Floats]:
    """The edges in pieces, none of which crosses a whole number on this axis."""
    a, b = starts[:, axis], ends[:, axis]
    least = np.floor(np.minimum(a, b))
    pieces = np.maximum(np.ceil(np.maximum(a, b)) - least, 1).astype(np.int64)
    edge = np.repeat(np.arange(a.size), pieces)
    line = least[edge] + np.arange(edge.size) - (pieces.cumsum() - pieces)[edge]
    a, length = a[edge], (b - a)[edge]
    flat = length == 0
    lower, upper = ((side - a) / np.where(flat, 1, length) for side in (line, line + 1))
    first = np.where(flat, 0, np.minimum(lower, upper).clip(0, 1))[:, None]
    last = np.where(flat, 1, np.maximum(lower, upper).clip(0, 1))[:, None]
    return starts[edge] + first * (ends - starts)[edge], starts[edge] + last * (ends - starts)[edge]
