"""Choose the windows that a model keeps, so that teaching has something to tell a lesson from."""

from collections.abc import Callable, Sequence

import numpy as np

from exnet_ros.boxes import extents, iou
from exnet_ros.features.base import Scanner
from exnet_ros.learn.mining import SMALLEST_OBJECT, Windows
from exnet_ros.learn.shots import Shot, pictures
from exnet_ros.model.contents import Rehearsal

OBJECTS_A_SHOT = 2


def gather_sundries(
    scanner: Scanner,
    shots: Sequence[Shot],
    names: Sequence[str],
    most_shots: int,
    rng: np.random.Generator,
    look: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> Rehearsal:
    """Windows that a new class may fire on: a few objects and a random window from each frame.

    Four fifths go first to classes outside `names`. `look(bgr, boxes)` replaces the scan's descriptors.
    """
    common = [np.isin(shot.frame.labels, names) for shot in shots]
    ranked = sorted(range(len(shots)), key=lambda number: common[number].all())
    plain = most_shots // 5
    richest = ranked[: most_shots - plain] + ranked[most_shots - plain :][::-1][:plain]
    descriptors, labels = [], []
    for number, (shot, bgr) in zip(richest, pictures([shots[n] for n in richest], "negatives"), strict=True):
        scan, boxes = scanner.scan(bgr), shot.shown(shot.frame.boxes, bgr.shape[1])
        order = np.argsort(common[number] + rng.random(len(boxes)))
        wanted = order[extents(boxes[order]).min(1) >= 2 * SMALLEST_OBJECT][:OBJECTS_A_SHOT]
        places = np.r_[scan.locate(boxes[wanted]), rng.integers(len(scan))]
        found, refined = scan.describe(places, scan.windows(places))
        is_background = not (iou(refined[-1:], boxes) > 0.3).any()
        count = len(wanted) + is_background
        descriptors.append((look(bgr, refined) if look else found)[:count])
        labels.append(np.r_[shot.frame.labels[wanted], [""]][:count])
    return Rehearsal(np.concatenate(descriptors).astype(np.float16), np.concatenate(labels))


def choose_rehearsal(
    mined: Sequence[Windows], sundries: Rehearsal, count: int, rng: np.random.Generator
) -> Rehearsal:
    """About `count` windows: 40% sundries, and the rest each class's objects and hardest background."""
    parts: list[tuple[np.ndarray, np.ndarray, np.ndarray, float]] = [
        (sundries.descriptors, sundries.labels, np.ones(len(sundries.labels)), 0.4)
    ]
    for windows in mined:
        clean = windows.known & (windows.overlaps < 0.3) & (windows.shows == "")
        for odds in (windows.overlaps > 0.7, clean * windows.first.clip(1e-3) ** 2):
            parts.append((windows.descriptors, windows.shows, odds, 0.3 / len(mined)))
    descriptors, labels = [], []
    for vectors, names, odds, share in parts:
        size = min(round(share * count), np.count_nonzero(odds))
        rows = np.argsort(-odds.astype(float) / rng.exponential(size=len(odds)))[:size]  # a weighted draw
        descriptors.append(vectors[rows])
        labels.append(names[rows])
    return Rehearsal(coarsened(np.concatenate(descriptors)), np.concatenate(labels))


def coarsened(vectors: np.ndarray) -> np.ndarray:
    """float16 with half its mantissa cleared: at worst 2% off, and half the room once compressed."""
    return ((vectors.astype(np.float16).view(np.uint16) + 16) & 0xFFE0).view(np.float16)
