"""How far each side of a detection's box can be trusted. Sides are left, top, right, bottom.

A side's depth is where it lies between the object's centre (0) and its 3D box's outline (1).
The figures come from KITTI's training frames.
"""

import numpy as np

from exnet_ros.boxes import extents
from exnet_ros.scene.sizes import Shape

EDGE_PIXELS, EDGE_SHARE = 1.0, 0.045  # a side's error: pixels, and a share of the box's extent
# A detector's box often stops short of the border that cuts its object off. Between these shares of the
# box's extent from the border, a side goes from surely cut off to surely whole.
BORDER_PIXELS, BORDER_SHARES = 1.5, (0.01, 0.1)

# Depths and their variances.
WHOLE = np.array([1.0, 0.0])
CUT_SIDEWAYS = np.array([0.15, 0.55**2])
CUT_ABOVE_OR_BELOW = np.array([0.85, 0.15**2])
CUT_AT_A_CORNER = np.array([0.35, 0.35**2])
LOWEST_CORNER_HIDDEN = np.array([0.93, 0.12**2])  # the bottom of an object that is cut off sideways


def edge_depths(
    boxes: np.ndarray, shapes: Shape, frame_size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """N×4 depths and their variances."""
    spans = extents(boxes)[:, [0, 1, 0, 1]]
    margins = np.hstack([boxes[:, :2], np.subtract(frame_size, boxes[:, 2:])])
    cut = np.interp((margins - BORDER_PIXELS) / spans, BORDER_SHARES, (1, 0))
    cut_sideways = cut[:, ::2].max(axis=1, keepdims=True)

    whole = np.full((len(boxes), 4, 2), WHOLE)
    whole[:, ::2] = np.column_stack([shapes.fill, 2 * shapes.fill_error**2])[:, None]
    whole[:, 3:] = _either(whole[:, 3:], LOWEST_CORNER_HIDDEN, cut_sideways)
    if_cut = np.full(whole.shape, CUT_SIDEWAYS)
    if_cut[:, 1::2] = _either(CUT_ABOVE_OR_BELOW, CUT_AT_A_CORNER, cut_sideways)
    beliefs = _either(whole, if_cut, cut)
    return beliefs[..., 0], beliefs[..., 1] + 4 * (EDGE_SHARE**2 + (EDGE_PIXELS / spans) ** 2)


def _either(first: np.ndarray, second: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The …×2 mean and variance of a mixture that takes `second` with that `chance`."""
    mixed = first + chance[..., None] * (second - first)
    mixed[..., 1] += chance * (1 - chance) * (second - first)[..., 0] ** 2
    return mixed
