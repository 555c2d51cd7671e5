"""Sets of crops, in which an object fills its picture.

A detector also has to refuse windows that are misplaced or of the wrong size, and a crop has none.
So each crop is set into a scene made of the set's background crops.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from exnet_ros.datasets import LabelledFrame, LabelledSet
from exnet_ros.errors import DatasetError
from exnet_ros.learn.shots import Shot
from exnet_ros.sources.images import picture_shape, read_image

ACROSS, DOWN = 2, 3  # a scene's size, in crops
MOST_ZOOM = 1.6
HIDDEN_SHARE, POST_WIDTHS = 0.3, (0.06, 0.22)  # of crops stand behind a post; its width, in crop widths
FADE = 0.15  # crop heights over which a crop's edge melts into the scene, so that no seam gives it away


def is_crop_set(labelled: LabelledSet) -> bool:
    showing = (frame for frame in labelled.frames if len(frame.boxes))
    return bool(labelled.classes) and all(
        frame.boxes.tolist() == [[0, 0, *picture_shape(frame.image)[0]]] for frame in showing
    )


@dataclass(frozen=True)
class StagedShot(Shot):
    """A crop amid others. Its frame, and so an exemplar's reference, is still the crop."""

    backdrop: tuple[LabelledFrame, ...] = ()  # ACROSS × DOWN crops without an object
    size: tuple[int, int] = (1, 1)  # of the frame's file
    corner: tuple[int, int] = (0, 0)  # of the crop in the scene, before the zoom
    zoom: float = 1.0
    post: tuple[int, int] = (0, 0)  # columns of the scene in which the background is in front

    def picture(self) -> np.ndarray:
        (width, height), (left, top) = self.size, self.corner
        fade = max(round(FADE * height), 1)
        scene = np.zeros((DOWN * height + 2 * fade, ACROSS * width + 2 * fade, 3), np.float32)
        weights = np.zeros_like(scene)
        ramps = [
            np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.5 for n in (height + 2 * fade, width + 2 * fade)
        ]
        window = np.outer(*(np.minimum(ramp / fade, 1) for ramp in ramps))[..., None]

        def spread(crop: np.ndarray, x: int, y: int) -> tuple[np.ndarray, tuple[slice, slice]]:
            padded = cv2.copyMakeBorder(crop, fade, fade, fade, fade, cv2.BORDER_REPLICATE)
            return padded * window, np.s_[y : y + len(window), x : x + window.shape[1]]

        for number, frame in enumerate(self.backdrop):
            tile = cv2.resize(read_image(frame.image), self.size)
            faded, where = spread(tile, number % ACROSS * width, number // ACROSS * height)
            scene[where] += faded
            weights[where] += window
        scene /= weights
        faded, where = spread(super().picture(), left, top)
        post = scene[:, slice(*self.post)].copy()
        scene[where] = scene[where] * (1 - window) + faded
        scene[:, slice(*self.post)] = post
        inner = scene[fade:-fade, fade:-fade].round().astype(np.uint8)
        return cv2.resize(inner, None, fx=self.zoom, fy=self.zoom)

    def shown(self, boxes: np.ndarray, width: int) -> np.ndarray:
        return (super().shown(boxes, self.size[0]) + np.tile(self.corner, 2)) * self.zoom


def stage(shots: Sequence[Shot], rng: np.random.Generator) -> list[Shot]:
    """Set the shots of crop sets into scenes."""
    empty = [shot.frame for shot in shots if not len(shot.frame.boxes)]
    if not empty:
        raise DatasetError("every picture is a crop of an object: add crops of background, with no box")
    staged: list[Shot] = []
    for shot in shots:
        size = picture_shape(shot.frame.image)[0]
        left, top = (rng.random(2) * size * [ACROSS - 1, DOWN - 1]).astype(int).tolist()
        backdrop = tuple(empty[i] for i in rng.integers(len(empty), size=ACROSS * DOWN))
        zoom = MOST_ZOOM ** rng.random()
        start, width = left + int(rng.integers(size[0])), round(rng.uniform(*POST_WIDTHS) * size[0])
        post = start, start + width * (rng.random() < HIDDEN_SHARE)
        staged.append(
            StagedShot(shot.set, shot.frame, shot.mirrored, None, backdrop, size, (left, top), zoom, post)
        )
    return staged
