"""Maps and bars as inline SVG, without matplotlib. No user's text passes through here."""

import base64
import struct
import zlib

import numpy as np

from hushcount.analysis.arrays import Floats
from hushcount.analysis.render import heat
from hushcount.analysis.render.view import whole

_WIDTH = 400
_LEFT = 58
_BAR = 240


def _png(pixels: Floats, top: float) -> str:
    """A data: address of an image with a palette: 255 levels, and one entry for suppressed."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in heat.RAMP])
    at = np.linspace(0, len(stops) - 1, 255)
    ramp = np.stack([np.interp(at, np.arange(len(stops)), part) for part in stops.T], axis=1)
    palette = ramp.round().astype("u1").tobytes() + bytes.fromhex(heat.SUPPRESSED[1:])
    levels = np.nan_to_num(np.clip(pixels[::-1] / top, 0, 1) ** heat.GAMMA * 254, nan=255)
    rows = np.pad(levels.round().astype("u1"), ((0, 0), (1, 0)))  # Each starts with its filter, 0.
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 3, 0, 0, 0),
        b"PLTE" + palette,
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    )
    body = b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + body).decode()


def heat_map(frame: heat.Frame, panel: heat.Panel, top: float) -> str:
    height = _WIDTH * frame.aspect
    across, down = _WIDTH / (frame.east - frame.west), height / (frame.north - frame.south)
    marks = [
        f'<path d="M{x:.1f} {height:.1f}v4"/>'
        f'<text x="{x:.1f}" y="{height + 17:.1f}" text-anchor="middle">'
        f"{heat.degrees(longitude, 'EW')}</text>"
        for longitude in heat.ticks(frame.west, frame.east, 6)
        for x in [(longitude - frame.west) * across]
    ] + [
        f'<path d="M0 {y:.1f}h-4"/>'
        f'<text x="-7" y="{y + 4:.1f}" text-anchor="end">{heat.degrees(latitude, "NS")}</text>'
        for latitude in heat.ticks(frame.south, frame.north, 6)
        for y in [(frame.north - latitude) * down]
    ]
    # The inner viewport clips the cells that the north and east edges cut short.
    return (
        f'<svg class="map" viewBox="-{_LEFT} -8 {_LEFT + _WIDTH + 24} {height + 32:.0f}" '
        f'role="img" aria-label="{panel.title} counts on a map">'
        f'<svg width="{_WIDTH}" height="{height:.1f}"><image preserveAspectRatio="none" '
        f'y="{(frame.north - frame.pixel_north) * down:.2f}" '
        f'width="{(frame.pixel_east - frame.west) * across:.2f}" '
        f'height="{(frame.pixel_north - frame.south) * down:.2f}" '
        f'href="{_png(panel.pixels, top)}"/></svg>'
        f'<path d="M0 0H{_WIDTH}V{height:.1f}H0z"/>{"".join(marks)}</svg>'
    )


def scale(top: float) -> str:
    """The key to a heat map's colours."""
    ramp = _png(top * np.linspace(0, 1, 128)[None, :] ** (1 / heat.GAMMA), top)
    marks = "".join(
        f'<path d="M{x:.1f} 12v4"/>'
        f'<text x="{x:.1f}" y="28" text-anchor="middle">{whole(mark)}</text>'
        for mark in heat.scale_ticks(top)
        for x in [300 * (mark / top) ** heat.GAMMA]
    )
    return (
        '<svg class="scale" viewBox="-8 -1 440 32" role="img" aria-label="Colour scale">'
        f'<image width="300" height="12" preserveAspectRatio="none" href="{ramp}"/>'
        f'<path d="M0 0H300V12H0z"/>{marks}'
        f'<rect x="335" width="12" height="12" fill="{heat.SUPPRESSED}"/>'
        '<text x="353" y="10">suppressed</text></svg>'
    )


def bar(count: float, low: float, high: float, published: bool, axis: tuple[float, float]) -> str:
    """One count as a bar from zero, with its interval as a whisker."""
    if not np.isfinite([count, low, high]).all():
        return ""
    zero, end, left, right = (
        1 + (_BAR - 2) * (value - axis[0]) / (axis[1] - axis[0]) for value in (0, count, low, high)
    )
    return (
        f'<svg width="{_BAR}" height="14" aria-hidden="true">'
        f'<rect x="{min(zero, end):.1f}" y="1" width="{abs(end - zero):.1f}" height="12" '
        f'fill="{heat.PUBLISHED if published else heat.SUPPRESSED}"/>'
        f'<path d="M{left:.1f} 4v6m0-3H{right:.1f}m0-3v6" stroke="{heat.INK}" fill="none"/></svg>'
    )
