"""From the objects that a label file lists to a `LabelledFrame`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from exnet_ros.datasets.labelled import LabelledFrame
from exnet_ros.datasets.layout import key
from exnet_ros.errors import DatasetError
from exnet_ros.sources.images import picture_shape

_UNKNOWN = (math.nan,) * 3


@dataclass(frozen=True)
class Labelled:
    """One object. The fields are those of `LabelledFrame`."""

    place: str  # its file and line
    name: str
    box: Sequence[float]
    alpha: float = math.nan
    size: Sequence[float] = _UNKNOWN
    location: Sequence[float] = _UNKNOWN
    occlusion: int = 0
    truncation: float = 0
    neutral: bool = False
    role: Literal["object", "dont_care", "other"] = "object"

    def __post_init__(self) -> None:
        left, top, right, bottom = self.box
        if right < left or bottom < top:
            raise DatasetError(f"{self.place}: the box {list(self.box)} has a negative width or height")
        if not self.name.strip():
            raise DatasetError(f"{self.place}: the object has no class name")


def class_name(spelling: str) -> str:
    return " ".join(key(spelling).split())


def make_frame(image: Path, listed: Sequence[Labelled]) -> LabelledFrame:
    # A box with no area is a stray click in a labelling tool.
    listed = [each for each in listed if each.box[0] < each.box[2] and each.box[1] < each.box[3]]
    objects = [each for each in listed if each.role == "object"]

    def boxes(role: str) -> np.ndarray:
        return np.array([each.box for each in listed if each.role == role], float).reshape(-1, 4)

    return LabelledFrame(
        image=image,
        boxes=boxes("object"),
        labels=np.array([class_name(each.name) for each in objects], str),
        alphas=np.array([each.alpha for each in objects], float),
        sizes=np.array([each.size for each in objects], float).reshape(-1, 3),
        locations=np.array([each.location for each in objects], float).reshape(-1, 3),
        occlusion=np.array([each.occlusion for each in objects], int),
        truncation=np.array([each.truncation for each in objects], float),
        neutral=np.array([each.neutral for each in objects], bool),
        dont_care=boxes("dont_care"),
        other_objects=boxes("other"),
    )


def as_shown(image: Path, listed: list[Labelled], stated: Sequence[float], place: str) -> list[Labelled]:
    """Objects that were labelled on a picture of the `stated` (width, height), in the pixels of the picture.

    Some tools ignore EXIF rotation. The size that they state gives them away where it is a quarter turn.
    """
    (width, height), orientation = picture_shape(image)
    if all(stated) and tuple(stated) != (width, height):
        if orientation not in (5, 6, 7, 8) or tuple(stated) != (height, width):
            raise DatasetError(
                f"{place}: the labels are for a picture of {stated[0]:g}×{stated[1]:g} pixels, "
                f"but {image} has {width}×{height}"
            )
        listed = [replace(each, box=_turned(each.box, orientation, width, height)) for each in listed]
    for each in listed:
        if each.box[0] > width or each.box[1] > height or each.box[2] < 0 or each.box[3] < 0:
            raise DatasetError(
                f"{each.place}: the box {list(each.box)} is outside the {width}×{height} picture"
            )
        if 0 < min(each.box[2:]) <= max(each.box) <= 1 and min(width, height) > 16:
            raise DatasetError(f"{each.place}: the box {list(each.box)} is in fractions, not in pixels")
    return listed


def _turned(box: Sequence[float], orientation: int, width: int, height: int) -> list[float]:
    top, left, bottom, right = box
    if orientation in (6, 7):
        left, right = width - right, width - left
    if orientation in (7, 8):
        top, bottom = height - bottom, height - top
    return [left, top, right, bottom]
