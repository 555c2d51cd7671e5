"""Pairing one frame's detections of one class with its objects."""

from dataclasses import dataclass

import numpy as np

from exnet_ros.boxes import coverage, extents, iou, wrap_angle
from exnet_ros.datasets.labelled import LabelledFrame
from exnet_ros.detections import Detections
from exnet_ros.evaluate.rules import Level

HIT, FALSE_ALARM, IGNORED = 1, 0, -1


@dataclass(frozen=True, eq=False)
class Contest:
    """The G objects and D detections of one frame that bear on one class at one level."""

    objects: np.ndarray  # G indices into the frame
    counted: np.ndarray  # G bools: must be found
    detections: np.ndarray  # D indices into the frame's detections
    scores: np.ndarray  # D
    too_short: np.ndarray  # D bools: count neither way
    excused: np.ndarray  # D bools: no false alarm even if unmatched
    overlaps: np.ndarray  # G×D IoU; 0 where the pair cannot be a match
    heading_errors: np.ndarray  # G×D radians in [0, π]; NaN where either heading is unknown

    @classmethod
    def between(
        cls,
        frame: LabelledFrame,
        found: Detections,
        label: str,
        level: Level,
        min_iou: float,
        max_heading_error: float | None,
    ) -> "Contest":
        objects = np.flatnonzero(frame.labels == label)
        counted = level.counts(frame)[objects]
        too_short = extents(found.boxes)[:, 1] < level.min_height
        # KITTI's evaluator lets a short detection of any class take an object out of the count.
        detections = np.flatnonzero((found.labels == label) | too_short)
        boxes, too_short = found.boxes[detections], too_short[detections]
        overlaps = iou(frame.boxes[objects], boxes)
        overlaps[overlaps <= min_iou] = 0
        errors = np.abs(wrap_angle(frame.alphas[objects, None] - found.alphas[detections]))
        if max_heading_error is not None:
            counted &= np.isfinite(frame.alphas[objects])
            overlaps[counted[:, None] & ~too_short & ~(errors <= max_heading_error)] = 0
        excused = too_short | (coverage(boxes, frame.dont_care) > min_iou).any(axis=1)
        scores = found.scores[detections]
        return cls(objects, counted, detections, scores, too_short, excused, overlaps, errors)

    def outcomes(self, partners: np.ndarray) -> np.ndarray:
        """HIT, FALSE_ALARM or IGNORED for each detection, from its row in `objects` or -1."""
        is_hit = np.append(self.counted, False)[partners] & ~self.too_short
        return np.where(is_hit, HIT, np.where((partners >= 0) | self.excused, IGNORED, FALSE_ALARM))

    def errors(self, partners: np.ndarray) -> np.ndarray:
        """Each detection's heading error against its partner; NaN where it has none."""
        columns = np.arange(len(self.scores))
        return np.vstack([self.heading_errors, np.full(len(columns), np.nan)])[partners, columns]


def best_score_wins(contest: Contest) -> np.ndarray:
    """KITTI's first pass: each object takes the best-scoring free detection. Gives D partners."""
    partners = np.full(len(contest.scores), -1)
    for row, overlaps in enumerate(contest.overlaps):
        free = np.flatnonzero((overlaps > 0) & (partners < 0))
        if len(free):
            partners[free[contest.scores[free].argmax()]] = row
    return partners


def best_overlap_wins(contest: Contest, thresholds: np.ndarray) -> np.ndarray:
    """KITTI's second pass, at T score thresholds at once. Gives T×D partners."""
    partners = np.full((len(thresholds), len(contest.scores)), -1)
    for row, overlaps in enumerate(contest.overlaps):
        near = np.flatnonzero(overlaps)
        if len(near):
            free = (contest.scores[near] >= thresholds[:, None]) & (partners[:, near] < 0)
            preference = free * np.where(contest.too_short[near], 1e-9, overlaps[near])
            served = free.any(axis=1)
            partners[served, near[preference.argmax(axis=1)[served]]] = row
    return partners


def nearest_object(contest: Contest) -> np.ndarray:
    """VOC's rule: a detection claims the object that it overlaps most. Gives D partners."""
    partners = np.full(len(contest.scores), -1)
    if contest.overlaps.size:
        claims = np.where(contest.overlaps.any(axis=0), contest.overlaps.argmax(axis=0), -1)
        for row in np.unique(claims[claims >= 0]):
            rivals = np.flatnonzero(claims == row)
            # A second detection of an object is false, unless the object is a difficult one.
            partners[rivals[contest.scores[rivals].argmax()] if contest.counted[row] else rivals] = row
    return partners
