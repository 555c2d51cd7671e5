"""Cut training tiles out of labelled frames, at random scales."""

from dataclasses import dataclass

import cv2
import numpy as np

from exnet_ros.boxes import areas, centres, clip, extents
from exnet_ros.datasets import LabelledFrame
from exnet_ros.features.geometry import FRAME_SCALE, LARGEST_OBJECT, LEVEL_STEP, PIXEL_ZERO
from exnet_ros.learn.shots import mirror_alphas, mirror_boxes

SMALLEST_OBJECT = 11  # network pixels of height; anything smaller is neither object nor background
LEAST_VISIBLE = 0.35  # likewise for the share of an object that a tile's edge leaves


@dataclass(frozen=True)
class Tile:
    """A piece of a frame with its N objects, in the tile's pixels."""

    picture: np.ndarray
    boxes: np.ndarray  # N×4
    labels: np.ndarray  # N
    alphas: np.ndarray  # N
    sizes: np.ndarray  # N×3
    unknown: np.ndarray  # M×4 regions that teach nothing


def cut_tile(
    frame: LabelledFrame, bgr: np.ndarray, anchor: int | None, size: np.ndarray, rng: np.random.Generator
) -> Tile:
    """A tile of `size` (width, height) that shows object `anchor`, or any place for None."""
    frame_size = np.array(bgr.shape[1::-1])
    scale = FRAME_SCALE * np.exp(rng.uniform(-0.45, 0.4))
    if anchor is None:
        scale *= 0.33 if rng.random() < 0.12 else 1  # what the pyramid's small copies look like
        centre = rng.uniform(0, frame_size)
    else:
        extent = extents(frame.boxes)[anchor]
        if extent.max() * scale > 0.7 * LARGEST_OBJECT and rng.random() < 0.3:
            scale /= LEVEL_STEP  # as the small copy shows it, with the frame's edge
        elif rng.random() < 0.3:
            scale *= 0.6  # as a camera with fewer pixels would
        fitting = (np.minimum(size, LARGEST_OBJECT) / extent).min()
        scale = min(
            max(scale, rng.uniform(1.3, 1.8) * SMALLEST_OBJECT / extent[1]), fitting * rng.uniform(0.55, 1.1)
        )
        slack = np.maximum(size / scale - extent, 0) / 2 + 0.1 * extent
        centre = centres(frame.boxes)[anchor] + rng.uniform(-slack, slack)

    stretch = np.exp(rng.uniform(-0.08, 0.08) * np.array([1, -1]))
    wanted = size / (scale * stretch)
    span = np.maximum(np.minimum(wanted, frame_size).round().astype(int), 1)
    corner = np.clip(centre - span / 2, 0, frame_size - span).astype(int)
    shown = np.clip((size * span / wanted).round().astype(int), 1, size)
    shown = np.where(wanted <= frame_size, size, shown)
    piece = bgr[corner[1] : corner[1] + span[1], corner[0] : corner[0] + span[0]]
    piece = cv2.resize(
        piece, shown.tolist(), interpolation=cv2.INTER_AREA if scale < 0.45 else cv2.INTER_LINEAR
    )

    mirrored = rng.random() < 0.5

    def to_tile(boxes: np.ndarray) -> np.ndarray:
        boxes = (boxes - np.tile(corner, 2)) * np.tile(shown / span, 2)
        return mirror_boxes(boxes, shown[0]) if mirrored else boxes

    whole = to_tile(frame.boxes)
    boxes = clip(whole, *shown)
    visible = areas(boxes) / np.maximum(areas(whole), 1e-6)
    width, height = extents(boxes).T
    kept = (visible >= LEAST_VISIBLE) & (height >= SMALLEST_OBJECT) & (width >= 3)
    regions = clip(to_tile(np.r_[frame.dont_care, frame.other_objects]), *shown)
    picture = np.full((size[1], size[0], 3), PIXEL_ZERO, np.uint8)
    picture[: shown[1], : shown[0]] = cv2.flip(piece, 1) if mirrored else piece
    return Tile(
        picture=picture,
        boxes=boxes[kept],
        labels=frame.labels[kept],
        alphas=(mirror_alphas(frame.alphas) if mirrored else frame.alphas)[kept],
        sizes=frame.sizes[kept],
        unknown=np.r_[regions[areas(regions) > 0], boxes[~kept & (visible > 0.1)]],
    )
