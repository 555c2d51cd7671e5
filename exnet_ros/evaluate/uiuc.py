"""UIUC Cars' measure: recall where it equals precision, under two rules for a hit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exnet_ros.boxes import centres, extents, iou
from exnet_ros.datasets.labelled import LabelledSet
from exnet_ros.datasets.uiuc import SINGLE_SCALE
from exnet_ros.detections import Detections

ACCEPTANCE_RULES = ("ellipse", "overlap")  # the data set's own, and Kuang's
TOLERANCES = np.array([0.25, 0.1, 0.25])  # of column, row and width, in true widths


class Ranking(NamedTuple):
    """The N detections of a set, best first, against its `cars`."""

    hits: np.ndarray  # N bools
    scores: np.ndarray  # N
    cars: int

    @property
    def misses(self) -> int:
        """At the equal-error point, where there are as many detections as cars.

        Detections of equal score cannot be parted by a threshold, so their false alarms come first.
        """
        return self.cars - int(self.hits[np.lexsort((self.hits, -self.scores))][: self.cars].sum())

    @property
    def equal_error(self) -> float:
        """Recall, and precision, at that point in percent."""
        return 100 * (1 - self.misses / max(self.cars, 1))


def accepted(cars: np.ndarray, boxes: np.ndarray, rule: str, has_scale: bool) -> np.ndarray:
    """Which of N boxes would be a hit on which of G cars, N×G."""
    if rule == "overlap":
        return iou(boxes, cars) > 0.5
    found, true = (np.column_stack([centres(own), extents(own)[:, 0]]) for own in (boxes, cars))
    errors = (found[:, None] - true) / (TOLERANCES * true[:, 2:])
    return (errors[..., : 2 + has_scale] ** 2).sum(2) <= 1


def rank(labelled: LabelledSet, found: Sequence[Detections], rule: str) -> Ranking:
    """Match each car once, to the best detection that `rule` accepts."""
    hits, scores = [], []
    for frame, seen in zip(labelled.frames, found, strict=True):
        seen = seen[seen.labels == "car"]
        seen, free = seen[np.argsort(-seen.scores, kind="stable")], np.ones(len(frame.boxes), bool)
        for fits in accepted(frame.boxes, seen.boxes, rule, labelled.split != SINGLE_SCALE):
            taken = np.flatnonzero(fits & free)[:1]
            free[taken] = False
            hits.append(len(taken))
        scores += seen.scores.tolist()
    order = np.argsort(-np.array(scores), kind="stable")
    cars = sum(len(frame.boxes) for frame in labelled.frames)
    return Ranking(np.array(hits, bool)[order], np.array(scores)[order], cars)


def equal_error_table(labelled: LabelledSet, found: Sequence[Detections]) -> str:
    rankings = {rule: rank(labelled, found, rule) for rule in ACCEPTANCE_RULES}
    return "\n".join(
        f"equal-error recall, {rule} rule: {own.equal_error:.1f}% ({own.misses} of {own.cars} cars missed)"
        for rule, own in rankings.items()
    )
