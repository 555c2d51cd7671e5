"""Give a class its part stage (Kuang §4), on either kind of features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from exnet_ros.errors import DatasetError
from exnet_ros.features.base import Scanner
from exnet_ros.learn.background import Moments
from exnet_ros.learn.calibration import calibrate
from exnet_ros.learn.exemplars import best_windows, group_numbers, rightness, usable
from exnet_ros.learn.mining import Windows
from exnet_ros.learn.parts_discovery import discover_parts, patches
from exnet_ros.learn.shots import Shot, pictures
from exnet_ros.model.contents import Background, ClassModel, Parts
from exnet_ros.model.parts import add_pooling
from exnet_ros.runtime import Graph, Runtime

MOST_SIDE = 7  # cells
MOST_PATCHES = 44_000  # of objects; the background gets half as many
MOST_WINDOWS = 24_000  # for the SVM
PENALTY = 1e-2  # on the SVM's squared weights, against the mean loss
PATCH_SHRINKAGE = 0.3
FIRST_GAIN = 20  # so that the penalty hardly holds back the first stage's weight


class Pooled(NamedTuple):
    """Ranked parts, and their maxima on M windows."""

    filters: np.ndarray  # P×C×h×w
    span: tuple[int, int]
    windows: Windows
    maxima: np.ndarray  # M×P×5


def pool_parts(
    scanner: Scanner,
    windows: Windows,
    shots: Sequence[Shot],
    most: int,
    runtime: Runtime,
    rng: np.random.Generator,
    patch_background: Callable[[int], Background] | None = None,
) -> Pooled:
    """Discover at most `most` parts in a class's mined windows, and run them on those windows.

    `patch_background` gives the statistics of patches with a side of so many cells. Without it they
    are measured on the background windows.
    """
    windows = usable(windows)
    objects = best_windows(windows)
    others = np.flatnonzero((windows.overlaps < 0.2) & (windows.shows == ""))
    if min(len(objects), len(others)) < 2:
        raise DatasetError("parts need at least two objects and some background: label more, or use no parts")
    span = next(_details(scanner, windows[objects[:1]], shots)).shape[2:]
    side = int(np.clip(round(0.7 * min(span)), 1, min(MOST_SIDE, min(span) - 1)))
    count = MOST_PATCHES // int(np.prod(np.subtract(span, side - 1)))
    objects, others = rng.permutation(objects)[:count], rng.permutation(others)[: count // 2]
    rows = np.sort(np.r_[objects, others])
    maps, is_object = np.concatenate(list(_details(scanner, windows[rows], shots))), np.isin(rows, objects)
    by_group = np.argsort(group_numbers(shots)[windows.shots[rows[is_object]]], kind="stable")
    background = patch_background(side) if patch_background else _measured(maps[~is_object], side)
    filters = discover_parts(maps[is_object][by_group], maps[~is_object], side, background, rng)[:most]

    # Those that the first stage likes best are the objects and the hardest background.
    windows = windows[np.sort(np.argsort(-windows.first)[:MOST_WINDOWS])]
    graph = Graph()
    session = runtime.session(graph.serialise(add_pooling(graph, filters, span)[1]), heavy=True)
    maxima = [session.run(None, {"detail": detail})[0] for detail in _details(scanner, windows, shots)]
    return Pooled(filters, span, windows, np.concatenate(maxima))


def with_parts(class_model: ClassModel, pooled: Pooled, count: int | None = None) -> ClassModel:
    """Fit the SVM on the best `count` parts and the first stage's score.

    It decides alone in a class without exemplars. Beside exemplars, the class's logit becomes the
    mean of their logit and the SVM's.
    """
    maxima, windows = pooled.maxima[:, :count], pooled.windows
    mean, spread = maxima.mean(0), maxima.std() + 1e-6
    inputs = np.column_stack(
        [((maxima - mean) / spread).reshape(len(maxima), -1), FIRST_GAIN * windows.first]
    )
    weights, constant = fit_svm(inputs, rightness(windows))
    slope, intercept = calibrate(windows, inputs @ weights + constant)
    if class_model.banks:
        halved, gain = replace(class_model, slope=class_model.slope / 2), slope / class_model.slope
        class_model = replace(halved, intercept=(class_model.intercept + intercept) / 2)
    else:
        class_model, gain = (
            replace(class_model, c=0.0, first_weight=0.0, slope=slope, intercept=intercept),
            1.0,
        )
    first_weight = class_model.first_weight + gain * FIRST_GAIN * float(weights[-1])
    weights = weights[:-1].reshape(-1, 5) / spread
    biases = constant / len(weights) - (weights * mean).sum(1)
    parts = Parts(
        pooled.filters[:count], pooled.span, *((gain * v).astype(np.float32) for v in (weights, biases))
    )
    return replace(class_model, parts=parts, first_weight=first_weight)


def fit_svm(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """A linear SVM with the squared hinge. A target between 0 and 1 counts on both sides."""
    shares = np.array([targets, 1 - targets]) / len(targets)
    signs = np.array([[1.0], [-1.0]])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = values[:-1]
        shortfalls = np.maximum(1 - signs * (inputs @ weights.astype(inputs.dtype) + values[-1]), 0)
        slopes = (-2 * signs * shares * shortfalls).sum(0)
        gradient = np.r_[slopes.astype(inputs.dtype) @ inputs + 2 * PENALTY * weights, slopes.sum()]
        return (shares * shortfalls**2).sum() + PENALTY * weights @ weights, gradient

    values = minimize(
        loss, np.zeros(inputs.shape[1] + 1), jac=True, method="L-BFGS-B", options={"maxiter": 200}
    ).x
    return values[:-1], float(values[-1])


def _details(scanner: Scanner, windows: Windows, shots: Sequence[Shot]) -> Iterator[np.ndarray]:
    """Shot by shot, for windows that are in the order of their shots."""
    numbers = np.unique(windows.shots)
    for number, (_, bgr) in zip(numbers, pictures([shots[n] for n in numbers], "parts"), strict=True):
        yield scanner.scan(bgr).detail(windows.boxes[windows.shots == number])


def _measured(maps: np.ndarray, side: int) -> Background:
    moments = Moments()
    moments.add(patches(maps, side).reshape(-1, maps.shape[1] * side * side))
    return moments.background(PATCH_SHRINKAGE)
