"""Learn a taught class's box offset. The features' own suits only the kinds of object they trained on."""

from collections.abc import Sequence

import numpy as np

from exnet_ros.boxes import extents, iou, shifts
from exnet_ros.features.base import Scanner
from exnet_ros.learn.mining import SMALLEST_OBJECT
from exnet_ros.learn.shots import Shot, pictures

PLACES_AN_OBJECT = 12
SCATTER = 0.13  # of those places round the object's centre, in object sizes
LEAST_OVERLAP = 0.15
PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
FOLDS = 4


def fit_box_offset(
    scanner: Scanner, shots: Sequence[Shot], name: str, rng: np.random.Generator
) -> np.ndarray | None:
    """`ClassModel.box_offset` by ridge regression, or None if no window is near any object."""
    inputs, targets, frames = [], [], []
    for shot, bgr in pictures(shots, "boxes"):
        scan, frame = scanner.scan(bgr), shot.frame
        own = frame.boxes[(frame.labels == name) & (extents(frame.boxes)[:, 1] >= SMALLEST_OBJECT)]
        truth = shot.shown(own, bgr.shape[1])
        asked = truth.repeat(PLACES_AN_OBJECT, axis=0)
        places = scan.locate(asked + np.tile(rng.normal(0, SCATTER, (len(asked), 2)) * extents(asked), 2))
        if len(places):
            descriptors, boxes = scan.describe(places, scan.windows(places))
            overlaps = iou(boxes, truth)
            near = overlaps.max(1) > LEAST_OVERLAP
            inputs.append(descriptors[near])
            targets.append(shifts(boxes[near], truth[overlaps[near].argmax(1)]))
            frames += [str(frame.image)] * int(near.sum())
    if not frames:
        return None
    folds = np.unique(frames, return_inverse=True)[1] % FOLDS
    return _ridge(np.concatenate(inputs).astype(float), np.concatenate(targets), folds).astype(np.float32)


def _ridge(inputs: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Weights and, last, a constant, under the penalty that does best on the folds left out."""
    mean, deviation = inputs.mean(0), inputs.std(0) + 0.1 * inputs.std() + 1e-9
    standard, wanted = (inputs - mean) / deviation, targets - targets.mean(0)

    def solve(rows: np.ndarray, penalties: Sequence[float]) -> list[np.ndarray]:
        products, moments = standard[rows].T @ standard[rows], standard[rows].T @ wanted[rows]
        return [np.linalg.solve(products + p * len(rows) * np.eye(len(mean)), moments) for p in penalties]

    errors = np.zeros(len(PENALTIES))
    for out in folds == np.unique(folds)[:, None]:
        errors += [np.abs(standard[out] @ w - wanted[out]).sum() for w in solve(~out, PENALTIES)]
    (weights,) = solve(folds >= 0, [PENALTIES[errors.argmin()]])
    weights = weights / deviation[:, None]
    return np.vstack([weights, targets.mean(0) - mean @ weights])
