"""What each benchmark counts as an object, and as a hit."""

from dataclasses import dataclass, field

import numpy as np

from exnet_ros.boxes import extents
from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet


@dataclass(frozen=True)
class Level:
    """The objects that must be found. Harder ones, and shorter detections, count neither way."""

    name: str
    min_height: float = 0  # pixels
    max_occlusion: float = np.inf
    max_truncation: float = np.inf

    def counts(self, frame: LabelledFrame) -> np.ndarray:
        """One bool for each of the frame's objects."""
        return (
            (extents(frame.boxes)[:, 1] > self.min_height)
            & (frame.occlusion <= self.max_occlusion)
            & (frame.truncation <= self.max_truncation)
            & ~frame.neutral
        )


@dataclass(frozen=True)
class Rule:
    """One benchmark's way to score."""

    name: str
    metric: str  # "AP40" is KITTI's matching and sampling, "AP11" is VOC2007's
    levels: tuple[Level, ...]
    headline: str  # the level that is quoted where only one is
    stricter_iou: dict[str, float] = field(default_factory=dict)

    def min_iou(self, label: str) -> float:
        return self.stricter_iou.get(label, 0.5)


_KITTI_LEVELS = (Level("easy", 40, 0, 0.15), Level("moderate", 25, 1, 0.3), Level("hard", 25, 2, 0.5))
RULES = {
    "kitti": Rule("kitti", "AP40", _KITTI_LEVELS, "moderate", {"car": 0.7}),
    "bdd": Rule("bdd", "AP40", (Level("all", 25),), "all"),
    "voc": Rule("voc", "AP11", (Level("all"),), "all"),
}


def fitting_rule(labelled: LabelledSet) -> Rule:
    """KITTI's rule for labels with 3D positions, BDD's for a set of that name, and else VOC's."""
    if any(np.isfinite(frame.locations).any() for frame in labelled.frames):
        return RULES["kitti"]
    return RULES["bdd" if "bdd" in labelled.name.lower() else "voc"]
