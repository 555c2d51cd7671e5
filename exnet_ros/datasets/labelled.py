"""What every reader of labelled data returns."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    """One picture and its N objects, in the pixels of the picture as it is shown."""

    image: Path
    boxes: np.ndarray  # N×4: left, top, right, bottom
    labels: np.ndarray  # N class names, lower case
    alphas: np.ndarray  # N observation angles in radians; NaN where unknown
    sizes: np.ndarray  # N×3 length, width, height in metres; NaN where unknown
    locations: np.ndarray  # N×3 bottom centres in the optical frame, metres; NaN where unknown
    occlusion: np.ndarray  # N, KITTI's levels: 0 is fully visible
    truncation: np.ndarray  # N, the share that lies outside the picture
    neutral: np.ndarray  # N bools: learned from, but scored neither way (Van, `difficult`)
    dont_care: np.ndarray  # M×4 regions that may hold unlabelled objects
    other_objects: np.ndarray  # K×4 things that are neither objects nor background (Tram, Misc)
    drive: str = ""  # frames of one recording share it, and may show the same objects


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """The frames of one split of a data set."""

    name: str
    frames: tuple[LabelledFrame, ...]
    # Where a class is not listed here, the absence of a box says nothing.
    complete_classes: tuple[str, ...]
    split: str = ""  # empty where the set has no splits, so that "train" and "val" are the same frames

    @property
    def classes(self) -> tuple[str, ...]:
        """Every class that has a box, sorted."""
        return tuple(sorted({str(label) for frame in self.frames for label in frame.labels}))
