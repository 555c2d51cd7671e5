"""Labelled frames as the learners see them: decoded, and perhaps mirrored or disguised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from tqdm import tqdm

from exnet_ros.boxes import wrap_angle
from exnet_ros.datasets import LabelledFrame, LabelledSet
from exnet_ros.learn.augment import vary_camera
from exnet_ros.sources.images import read_image


@dataclass(frozen=True)
class Shot:
    """One use of a frame."""

    set: LabelledSet
    frame: LabelledFrame
    mirrored: bool = False
    disguise: int | None = None  # the seed of a change of camera, or None to leave it alone

    def picture(self) -> np.ndarray:
        bgr = read_image(self.frame.image)
        if self.disguise is not None:
            bgr = vary_camera(bgr, np.random.default_rng(self.disguise))
        return cv2.flip(bgr, 1) if self.mirrored else bgr

    def shown(self, boxes: np.ndarray, width: int) -> np.ndarray:
        """Where N×4 boxes of the frame are in a picture of that `width`."""
        return mirror_boxes(boxes, width) if self.mirrored else boxes

    @property
    def alphas(self) -> np.ndarray:
        return mirror_alphas(self.frame.alphas) if self.mirrored else self.frame.alphas

    @property
    def group(self) -> str:
        """Shots of one group may show the same objects."""
        return f"{self.set.name}/{self.frame.drive or self.frame.image}"


def mirror_boxes(boxes: np.ndarray, width: float) -> np.ndarray:
    return boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]


def mirror_alphas(alphas: np.ndarray) -> np.ndarray:
    return wrap_angle(np.pi - alphas)


def draw_shots(
    sets: Sequence[LabelledSet],
    shares: Sequence[float],
    count: int,
    disguised: float,
    rng: np.random.Generator,
) -> list[Shot]:
    """About `count` shots in random order. A frame comes at most twice, once of them mirrored.

    Features do better on frames that they were trained on than they will on new ones. Disguising
    a share of the shots closes some of that gap.
    """
    shots = []
    for labelled, share in zip(sets, shares, strict=True):
        order, mirrored = rng.permutation(len(labelled.frames)), rng.random(len(labelled.frames)) < 0.5
        uses = [*zip(order, mirrored, strict=True), *zip(order, ~mirrored, strict=True)]
        for index, mirror in uses[: round(count * share / sum(shares))]:
            disguise = int(rng.integers(2**31)) if rng.random() < disguised else None
            shots.append(Shot(labelled, labelled.frames[index], bool(mirror), disguise))
    return [shots[index] for index in rng.permutation(len(shots))]


def pictures(shots: Sequence[Shot], task: str) -> Iterator[tuple[Shot, np.ndarray]]:
    """Each shot with its picture, under a progress bar."""
    for shot in tqdm(shots, task, unit="frame", mininterval=1):
        yield shot, shot.picture()
