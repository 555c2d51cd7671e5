"""The HOG pyramid. All levels lie side by side on one sheet, so that one convolution scans them."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from exnet_ros.features.hog import HogFeatures
from exnet_ros.features.hog_kernels import hog, mix_into

OVERHANG = 1  # empty cells around a level, so that a window may stick out of the frame


class Layout(NamedTuple):
    """Where the L levels lie on the sheet. Pairs are across, then down."""

    grids: np.ndarray  # L×2 cells
    corners: np.ndarray  # L×2: the place of each level's first cell
    steps: np.ndarray  # L×2 frame pixels a cell
    ranks: np.ndarray  # L: 0 for the finest level of each aspect, and so on
    owners: np.ndarray  # rows×columns: the level whose window starts at each place, or -1


@lru_cache(maxsize=8)
def lay_out(features: HogFeatures, frame_size: tuple[int, int]) -> Layout:
    window, min_height, levels = features.window, features.min_height, features.levels
    span = np.array([window.columns, window.rows])
    least, listed = np.maximum(span - 2 * OVERHANG, 1), []
    for aspect in features.aspects:
        finest = np.array(frame_size) * window.inner / [min_height * aspect, min_height]
        reach = min(*(finest / least), (features.max_height or np.inf) / min_height)
        count = max(int(np.log2(reach) * levels), 0) + 1
        listed += [
            (*np.maximum(finest * 2 ** (-rank / levels), least).round(), rank) for rank in range(count)
        ]
    grids, ranks = np.array(listed, int)[:, :2], np.array(listed, int)[:, 2]
    packings = (_pack(grids + OVERHANG, slack) + OVERHANG for slack in np.linspace(1, 2, 11))
    corners = min(packings, key=lambda corners: (corners + grids).max(0).prod())
    owners = np.full(((corners + grids).max(0) + OVERHANG)[::-1], -1, np.int16)
    for level, ((left, top), (right, bottom)) in enumerate(
        zip(corners - OVERHANG, corners + grids + OVERHANG - span + 1, strict=True)
    ):
        owners[top:bottom, left:right] = level
    return Layout(grids, corners, frame_size / grids, ranks, owners)


def _pack(sizes: np.ndarray, slack: float) -> np.ndarray:
    """Top left corners for L×2 rectangles: each, the largest first, goes as high as it fits.

    The sheet is at most `slack` times as wide as the widest.
    """
    skyline, corners = np.zeros(round(sizes[:, 0].max() * slack), int), np.zeros_like(sizes)
    for index in np.argsort(-sizes.prod(1), kind="stable"):
        width, height = sizes[index]
        lefts = np.flatnonzero(np.diff(skyline[: len(skyline) - width + 1], prepend=-1))
        top, left = min((skyline[left : left + width].max(), left) for left in lefts)
        skyline[left : left + width], corners[index] = top + height, (left, top)
    return corners


def resized(planes: np.ndarray, width: int, height: int) -> np.ndarray:
    """C×H×W planes at another size, halved first where one step would alias."""
    while planes.shape[1:] != (height, width):
        shape = max(height, planes.shape[1] // 2), max(width, planes.shape[2] // 2)
        source, planes = planes, np.empty((len(planes), *shape), np.uint8)
        for plane, target in zip(source, planes, strict=True):
            cv2.resize(plane, shape[::-1], target)
    return planes


def draw_sheet(planes: np.ndarray, features: HogFeatures, layout: Layout) -> np.ndarray:
    """1×(C + 1)×rows×columns: the mixtures of every level, then 1 where no window starts."""
    sheet = np.zeros((features.basis.shape[1] + 1, *layout.owners.shape), np.float32)
    sheet[-1] = layout.owners < 0
    cell = features.window.cell
    pictures: list[np.ndarray] = []
    for grid, (left, top), rank in zip(layout.grids, layout.corners, layout.ranks, strict=True):
        source = pictures[-min(rank, features.levels)] if rank else planes  # from at most an octave above
        pictures.append(resized(source, *(grid * cell).tolist()))
        mix_into(hog(pictures[-1][None], cell)[0], features.basis, sheet, top, left)
    return sheet[None]
