"""Box arithmetic. A box is (left, top, right, bottom) in continuous pixel coordinates."""

import cv2
import numpy as np


def areas(boxes: np.ndarray) -> np.ndarray:
    """N×4 boxes to N areas."""
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def centres(boxes: np.ndarray) -> np.ndarray:
    """N×4 boxes to N×2 (x, y)."""
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def extents(boxes: np.ndarray) -> np.ndarray:
    """N×4 boxes to N×2 (width, height)."""
    return boxes[:, 2:] - boxes[:, :2]


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Shared area of N×4 and M×4 boxes, N×M."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    sides = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of N×4 and M×4 boxes, N×M."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second)[None] - shared, 1e-9)


def coverage(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The share of each of N boxes that each of M regions covers, N×M."""
    return intersections(boxes, regions) / np.maximum(areas(boxes)[:, None], 1e-9)


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """Cut N×4 boxes to a frame."""
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))


def shifts(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From N boxes to N targets: the centre's move in box sizes, then the log of the growth."""
    sizes = extents(boxes)
    return np.hstack([(centres(targets) - centres(boxes)) / sizes, np.log(extents(targets) / sizes)])


def shifted(boxes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Apply N×4 `shifts`, each held to what a box's own features can tell."""
    moves, sizes = moves.clip(-1.5, 1.5), extents(boxes)
    centre, half = centres(boxes) + moves[:, :2] * sizes, sizes * np.exp(moves[:, 2:]) / 2
    return np.hstack([centre - half, centre + half])


def suppress(boxes: np.ndarray, scores: np.ndarray, most_iou: float, most: int | None = None) -> np.ndarray:
    """Greedy non-maximum suppression: the rows that stay, best first, and no more than `most`."""
    order, kept = scores.argsort()[::-1], np.empty(0, int)
    # Worse boxes cannot change what becomes of better ones, so they are looked at only if needed.
    step = 3 * (most or len(order) + 1)
    for start in range(0, len(order), step):
        rows = np.concatenate([kept, order[start : start + step]])
        corners_and_sizes = np.hstack([(own := boxes[rows])[:, :2], extents(own)]).tolist()
        # OpenCV drops scores under its threshold, which may not be negative, so it is given ranks.
        ranks = np.arange(len(rows), 0.0, -1).tolist()
        kept = rows[np.asarray(cv2.dnn.NMSBoxes(corners_and_sizes, ranks, 0.0, most_iou), int)][:most]
        if len(kept) == most:
            break
    return kept


def wrap_angle(angles: np.ndarray) -> np.ndarray:
    """Radians to [-π, π)."""
    return (angles + np.pi) % (2 * np.pi) - np.pi
