"""Checking a region that an analyst gives as indices, a mask or weights."""

import math
from collections.abc import Iterable, Set
from typing import cast

import numpy as np

from hushcount.analysis.arrays import Bools, Floats, Ints
from hushcount.errors import InputError


def positions(region: Iterable[int] | Bools, shape: tuple[int, ...]) -> Ints:
    """The distinct indices of a region. A mask is flat or of that shape, and may hold 0 and 1."""
    size = math.prod(shape)
    wanted = f"a region is a list of indices from 0 to {size - 1:,}, or a mask of {size:,} booleans"
    try:
        given = np.asarray(region if hasattr(region, "__array__") else list(region))
    except (TypeError, ValueError):
        raise InputError(wanted) from None
    if not given.size:
        return np.zeros(0, np.int64)
    if given.dtype.kind not in "biuf":
        raise InputError(wanted)
    flat = given.size == max(given.shape, default=1)
    if isinstance(region, tuple) and given.ndim > 1 and len(region) > 1:
        flat = False  # These are rows and columns from np.nonzero, even if one of each.
    repeats = bool(given.size > 2 or (given.size == 2 and given.min() == given.max()))
    binary = not isinstance(region, range | Set) and bool(((given == 0) | (given == 1)).all())
    if binary and (given.size == size or given.dtype.kind == "b" or given.size > 2):
        if given.size != size or not (flat or given.shape == shape):
            raise InputError(f"{wanted}; this mask's shape is {given.shape}, not {shape}")
        if given.dtype.kind in "iu" and not repeats and given.max() < size:
            raise InputError("that could be indices or a mask; give a set of indices, or booleans")
        return np.flatnonzero(given).astype(np.int64)
    if given.dtype.kind not in "iu" or not flat or given.min() < 0 or given.max() >= size:
        raise InputError(wanted)
    return np.unique(given).astype(np.int64)


def weights_of(region: Iterable[int] | Bools | Floats, shape: tuple[int, int]) -> Floats:
    """The fraction of each cell that is in a region, given as indices, a mask or fractions."""
    weights = np.zeros(shape)
    listed = isinstance(region, Iterable) and not hasattr(region, "__array__")
    region = list(region) if listed and not isinstance(region, range | Set) else region
    try:
        given = np.asarray(region)
    except ValueError:
        given = np.zeros(0)  # It is ragged, and `positions` will say so.
    if given.dtype.kind != "f" or given.shape not in (shape, (weights.size,)):
        weights.flat[positions(cast("Bools", region), shape)] = 1
    elif not ((given >= 0) & (given <= 1)).all():
        raise InputError("a region's weights are the part of each cell that is inside, 0 to 1")
    else:
        weights[:] = given.reshape(shape)
    return weights
