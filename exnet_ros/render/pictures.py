"""Crops of frames, and the pictures of exemplars."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

import cv2
import numpy as np

from exnet_ros.boxes import iou
from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet
from exnet_ros.explanation import ExemplarTerm
from exnet_ros.sources.images import read_image

THUMBNAIL_SIDE = 160
SAME_BOX = 0.8  # IoU from which a label is the one that an exemplar was made of


class Crop(NamedTuple):
    """A part of a frame, perhaps shrunk."""

    bgr: np.ndarray
    region: tuple[int, ...]  # left, top, right, bottom in the frame's pixels


def shrunk(bgr: np.ndarray, longest_side: int) -> np.ndarray:
    """The picture, made smaller if a side is longer than that."""
    factor = longest_side / max(bgr.shape[:2])
    if factor >= 1:
        return bgr
    size = [max(round(side * factor), 1) for side in bgr.shape[1::-1]]
    return cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)


def crop(bgr: np.ndarray, box: Iterable[float], margin: float, longest_side: int, aspect: float = 0) -> Crop:
    """A box with a `margin` (a share of its sides) around it, widened or heightened to `aspect` if given."""
    low, high = np.reshape(list(box), (2, 2))
    sides, frame = (high - low) * (1 + 2 * margin), np.array(bgr.shape[1::-1])
    if aspect:
        sides = np.maximum(sides, sides[::-1] * [aspect, 1 / aspect])
    sides = np.clip(np.ceil(sides), 1, frame).astype(int)
    left, top = corner = np.clip(np.rint((low + high - sides) / 2), 0, frame - sides).astype(int)
    right, bottom = corner + sides
    return Crop(shrunk(bgr[top:bottom, left:right], longest_side), (left, top, right, bottom))


def close_up(bgr: np.ndarray, box: Iterable[float]) -> Crop:
    """A box with some of its surroundings."""
    return crop(bgr, box, margin=0.2, longest_side=360, aspect=4 / 3)


class ExemplarPictures:
    """Finds what exemplars look like: in the model if a user taught them, else in the given data sets."""

    def __init__(self, sets: Iterable[LabelledSet] = ()) -> None:
        self._frames: dict[str, list[LabelledFrame]] = defaultdict(list)
        for labelled in sets:
            for frame in labelled.frames:
                self._frames[frame.image.stem].append(frame)
        self._cut: dict[tuple, np.ndarray | None] = {}

    @classmethod
    def read(cls, paths: Iterable[str | Path]) -> "ExemplarPictures":
        """From the training split of the data set at each path."""
        from exnet_ros.datasets import read_set

        return cls(read_set(path, "train") for path in paths)

    def of(self, exemplar: ExemplarTerm) -> np.ndarray | None:
        """The exemplar as BGR, mirrored if it is; None if its picture is not at hand."""
        if exemplar.thumbnail:
            return cv2.imdecode(np.frombuffer(exemplar.thumbnail, np.uint8), cv2.IMREAD_COLOR)
        key = exemplar.frame, exemplar.box, exemplar.mirrored
        if key not in self._cut:
            self._cut[key] = self._from_data(exemplar)
        return self._cut[key]

    def _from_data(self, exemplar: ExemplarTerm) -> np.ndarray | None:
        for frame in self._frames.get(PurePath(exemplar.frame).stem, ()):
            # KITTI and VOC both have a 000123, and folders get renamed, so the label is what identifies it.
            if (iou(np.array([exemplar.box]), frame.boxes) >= SAME_BOX).any():
                picture = crop(read_image(frame.image), exemplar.box, 0.06, THUMBNAIL_SIDE).bgr
                return np.array(picture[:, ::-1] if exemplar.mirrored else picture, order="C")
        return None
