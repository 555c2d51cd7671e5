"""Small drawn sets, on which a HOG model trains in seconds."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from exnet_ros.datasets import LabelledSet
from exnet_ros.datasets.objects import Labelled, make_frame
from exnet_ros.learn.hog_background import measure_background
from exnet_ros.learn.hog_fitting import mine_hog
from exnet_ros.learn.hog_recipe import HogRecipe
from exnet_ros.runtime import Runtime

TINY = HogRecipe(min_height=32, levels=3, components=2, most_exemplars=32)
WIDTH, HEIGHT = 160, 112


def clutter(rng, width=WIDTH, height=HEIGHT):
    blotches = rng.integers(60, 200, (height // 10, width // 10, 3), np.uint8)
    bgr = cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC)
    for ends in rng.integers(0, width, (6, 2, 2)):
        cv2.line(bgr, *ends.tolist(), rng.integers(0, 255, 3).tolist(), 2)
    return bgr


def draw_car(bgr, box, faces_right):
    def at(shares):
        shares = np.array(shares) if faces_right else [1, 0] + np.array(shares) * [-1, 1]
        return (box[:2] + shares * (box[2:] - box[:2])).round().astype(np.int32)

    cv2.fillPoly(bgr, [at([(0, 0.8), (0, 0), (0.5, 0), (0.7, 0.4), (1, 0.5), (1, 0.8)])], (250, 250, 250))
    for wheel in at([(0.2, 0.8), (0.8, 0.8)]):
        cv2.circle(bgr, wheel.tolist(), round(0.2 * (box[3] - box[1])), (0, 0, 0), -1)


def street(rng):
    """A picture with one car, its box, and its alpha."""
    bgr, size = clutter(rng), rng.uniform(34, 52) * np.array([1.8, 1])
    corner, faces_right = rng.random(2) * ([WIDTH, HEIGHT] - size), rng.random() < 0.5
    draw_car(bgr, box := np.r_[corner, corner + size], faces_right)
    return bgr, box, 0.1 if faces_right else np.pi - 0.1


def drawn_set(folder: Path, count=16):
    rng, frames = np.random.default_rng(0), []
    for number in range(count):
        bgr, box, alpha = street(rng)
        cv2.imwrite(str(image := folder / f"{number}.png"), bgr)
        frames.append(
            make_frame(image, [Labelled("", "car", box, alpha, (4, 1.7, 1.5), occlusion=number % 2)])
        )
    return LabelledSet("drawn", tuple(frames), ("car",))


@cache
def tiny_statistics():
    rng = np.random.default_rng(1)
    return measure_background((clutter(rng, 256, 256) for _ in range(24)), rng)


def tiny_mined(folder):
    """`finish_hog(tiny_mined(folder), TINY, Runtime(), rng)` is a model that finds the cars of `street`."""
    return mine_hog(
        [drawn_set(folder)], ["car"], tiny_statistics(), TINY, Runtime(), np.random.default_rng(0)
    )
