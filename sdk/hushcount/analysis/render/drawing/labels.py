"""Places the names of towns on a map, so that they hide neither each other nor busy cells."""

import numpy as np
from matplotlib.axes import Axes

from hushcount.analysis.arrays import Floats
from hushcount.analysis.render.drawing.canvas import INK
from hushcount.analysis.render.geography.towns import Towns, towns_in
from hushcount.analysis.render.parts import Map, Window

_SIZE = 7.5
_AREA = 5000  # square points for each name
_LARGEST, _HOTTEST, _KEPT_CLEAR = 3, 8, 60
_SIDES = (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)
_MOST_COVERED = 0.1  # The most of a hot cell that a name may cover.


def _candidates(towns: Towns, chart: Map, x: Floats, y: Floats) -> list[int]:
    """The largest few, those that name hot spots, and then the largest in each part of the map."""
    latitude, longitude = towns.latitude, towns.longitude
    order = list(range(min(_LARGEST, x.size)))
    for (south, west, north, east), words, _ in chart.spots[:_HOTTEST]:
        inside = (south <= latitude) & (latitude < north) & (west <= longitude) & (longitude < east)
        order += [at for at in np.flatnonzero(inside).tolist() if towns.name[at] in words][:1]
    _, spread = np.unique(x // 30 * 1000 + y // 30, return_index=True)
    return list(dict.fromkeys([*order, *np.sort(spread).tolist()]))


def _overlap(boxes: Floats, box: Floats) -> Floats:
    """The area that each of the boxes shares with one. A box is left, bottom, right and top."""
    sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
    area: Floats = sides.clip(0).prod(axis=1)
    return area


def name_towns(axes: Axes, chart: Map, shown: Window, width: float, height: float) -> None:
    """Name as many as there is room for. The axes are `width` by `height` points."""
    towns, corner = towns_in(shown), np.array([shown.west, shown.south])
    scale = np.array([width, height]) / (np.array([shown.east, shown.north]) - corner)
    places = (np.transpose([towns.longitude, towns.latitude]) - corner) * scale
    bounds = np.reshape([spot.bounds for spot in chart.spots[:_KEPT_CLEAR]], (-1, 4))
    hot = (bounds[:, [1, 0, 3, 2]] - np.tile(corner, 2)) * np.tile(scale, 2)
    areas, weights = (hot[:, 2:] - hot[:, :2]).prod(axis=1), 1 / np.arange(1, len(hot) + 1)
    taken = np.array([[0, 0, width * 0.25, 18]])  # by the scale
    for at in _candidates(towns, chart, *places.T):
        place, half = places[at], np.array([len(towns.name[at]) * _SIZE * 0.29, _SIZE * 0.6])
        choices = []
        # A map needs its largest towns, which often stand among many lesser hot cells.
        kept_clear = _HOTTEST if at < _LARGEST else _KEPT_CLEAR
        for side in _SIDES:
            middle = place + side * (half + 5 / np.abs(side).sum())
            box = np.r_[middle - half, middle + half]
            room = np.r_[np.minimum(box[:2], place) - 3, np.maximum(box[2:], place) + 3]
            hidden = _overlap(hot, box) / areas
            if (
                min(*box[:2], width - box[2], height - box[3]) > 1
                and not _overlap(taken, room).any()
                and not (hidden[:kept_clear] > _MOST_COVERED).any()
            ):
                choices.append((round(hidden @ weights, 2), middle, room))
        if not choices:
            continue
        _, middle, room = min(choices, key=lambda choice: choice[0])
        taken = np.vstack([taken, room])
        axes.plot(*(place / scale + corner), "o", ms=2.6, mfc=INK, mec="white", mew=0.5, zorder=5)
        halo = {"boxstyle": "round,pad=0.1", "fc": "white", "lw": 0, "alpha": 0.72}
        x, y = middle / scale + corner
        axes.text(x, y, towns.name[at], size=_SIZE, ha="center", va="center", bbox=halo, zorder=6)
        if len(taken) > width * height / _AREA:
            break
