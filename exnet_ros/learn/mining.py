"""Collect the windows that the cascade passes on labelled frames, with what they really show."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from exnet_ros.boxes import clip, coverage, extents, iou
from exnet_ros.learn.shots import Shot, pictures
from exnet_ros.model.pipeline import Candidates, Pipeline

SMALLEST_OBJECT = 16  # frame pixels of height; under it labels are too patchy to learn from


@dataclass(frozen=True, eq=False)
class Windows:
    """M windows that one class's first stage passed."""

    shots: np.ndarray  # M indices of shots
    first: np.ndarray  # M first-stage scores
    scores: np.ndarray  # M whole scores, of the model that passed them
    descriptors: np.ndarray  # M×D, float16
    boxes: np.ndarray  # M×4 in the shot's picture
    frame_boxes: np.ndarray  # M×4: the same in the frame's file, so not mirrored
    objects: np.ndarray  # M: the frame's object of this class that the box overlaps most, or -1
    overlaps: np.ndarray  # M: that IoU
    offsets: np.ndarray  # M×4 from the box to that object's, in box widths and heights
    known: np.ndarray  # M: whether the lack of such an object means that there is none
    shows: np.ndarray  # M: the class of any object that the box fits, or ""

    def __len__(self) -> int:
        return len(self.shots)

    def __getitem__(self, rows: Any) -> "Windows":
        return Windows(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def join(cls, parts: Sequence["Windows"]) -> "Windows":
        return cls(*(np.concatenate([getattr(part, c.name) for part in parts]) for c in fields(cls)))


def mine(pipeline: Pipeline, shots: Sequence[Shot], names: Sequence[str], top_w: int) -> dict[str, Windows]:
    """The windows of each named class whose first stage passed any."""
    found: dict[str, list[Windows]] = {}
    for number, (shot, bgr) in enumerate(pictures(shots, "windows")):
        scan = pipeline.scanner.scan(bgr)
        for own in pipeline.describe(scan, pipeline.cascade.top(scan, pipeline.class_indices(names), top_w)):
            name = pipeline.model.classes[own.class_index].name
            scores = pipeline.judge(own).scores
            found.setdefault(name, []).append(_labelled(own, scores, name, shot, number, bgr.shape))
    return {name: Windows.join(parts) for name, parts in found.items()}


def _labelled(
    own: Candidates, scores: np.ndarray, name: str, shot: Shot, number: int, shape: tuple[int, ...]
) -> Windows:
    """Compare one class's candidates in a picture of `shape` with the labels of shot `number`."""
    frame, (height, width) = shot.frame, shape[:2]
    boxes, truth = clip(own.boxes, width, height), shot.shown(frame.boxes, width)
    # Column 0 stands for no object.
    overlaps = np.hstack([np.zeros((len(boxes), 1)), iou(boxes, truth)])
    own_overlaps = overlaps * np.r_[False, frame.labels == name]
    nearest = own_overlaps.argmax(1)
    unlabelled = shot.shown(np.r_[frame.dont_care, frame.other_objects], width)
    excused = (coverage(boxes, unlabelled) > 0.5).any(1) | (extents(boxes)[:, 1] < SMALLEST_OBJECT)
    offsets = np.r_[np.zeros((1, 4)), truth][nearest] - boxes
    return Windows(
        shots=np.full(len(boxes), number),
        first=own.first,
        scores=scores,
        descriptors=own.descriptors.astype(np.float16),
        boxes=boxes,
        frame_boxes=shot.shown(boxes, width),
        objects=nearest - 1,
        overlaps=own_overlaps.max(1),
        offsets=offsets / np.tile(np.maximum(extents(boxes), 1), 2),
        known=~excused & (name in shot.set.complete_classes),
        shows=np.r_[[""], frame.labels][(overlaps * (overlaps > 0.5)).argmax(1)],
    )
