"""What is known of each object's real size and shape before it is placed."""

from typing import Any, NamedTuple

import numpy as np

from exnet_ros.boxes import centres
from exnet_ros.detections import Detections
from exnet_ros.scene.camera import Camera
from exnet_ros.scene.mount import Mount
from exnet_ros.scene.unknowns import known_or


class Shape(NamedTuple):
    """A class's build, or as parallel arrays that of N objects. From KITTI's training frames."""

    size: Any  # median length, width and height in metres
    variation: Any  # standard deviation of their logarithms
    fill: Any  # the share of its 3D box's width in the picture that the object spans
    fill_error: Any  # by how much that differs between detections, as limbs and wheels swing


SHAPES = {
    "car": Shape((3.94, 1.63, 1.52), (0.14, 0.085, 0.14), 1.0, 0.0),
    "truck": Shape((8.0, 2.57, 3.52), (0.23, 0.085, 0.11), 1.0, 0.0),
    "pedestrian": Shape((0.85, 0.63, 1.78), (0.35, 0.2, 0.09), 0.73, 0.16),
    "cyclist": Shape((1.73, 0.57, 1.73), (0.09, 0.26, 0.06), 1.0, 0.18),
}
OTHER_SHAPE = Shape((np.nan, np.nan, np.nan), (0.2, 0.2, 0.1), 1.0, 0.2)
VOTE_GAIN = 0.6  # a size that exemplars voted for is off by this share of the class's variation
GUESS_SPREAD = 0.7  # of a log size that was read off the ground plane
LEAST_DIP = np.radians(1)  # nearer to the horizon than this, the ground gives no range


def shapes_of(found: Detections) -> Shape:
    """Every object's `Shape`, as parallel arrays."""
    rows = [SHAPES.get(label, OTHER_SHAPE) for label in found.labels.tolist()]
    return Shape(*map(np.array, zip(*rows, strict=True)))


def real_sizes(
    found: Detections, shapes: Shape, camera: Camera, mount: Mount
) -> tuple[np.ndarray, np.ndarray]:
    """N×3 sizes in metres, and the standard deviations of their logarithms.

    The exemplars' vote comes first, then the class's usual size, then what the ground plane implies.
    """
    is_voted = (found.sizes > 0).all(axis=1, keepdims=True)
    sizes = np.where(is_voted, found.sizes, shapes.size)
    vote_errors = np.hypot(VOTE_GAIN * shapes.variation, 0.5 * known_or(found.size_spreads, 0))
    errors = np.where(is_voted, vote_errors, shapes.variation)
    is_unknown = np.isnan(sizes[:, 0])
    if mount.height is not None and is_unknown.any():
        sizes[is_unknown] = _sizes_on_the_ground(
            found.boxes[is_unknown], camera, mount.levelling, mount.height
        )
        errors[is_unknown] = GUESS_SPREAD
    return sizes, errors


def _sizes_on_the_ground(
    boxes: np.ndarray, camera: Camera, levelling: np.ndarray, height: float
) -> np.ndarray:
    """Sizes of objects that stand on the road, taken to be as long as they are wide."""
    x, y = centres(boxes).T
    pixels = np.array([[boxes[:, 0], y], [x, boxes[:, 1]], [boxes[:, 2], y], [x, boxes[:, 3]]])
    left, top, right, foot = camera.rays(pixels.transpose(0, 2, 1)) @ levelling.T
    distance = height / np.where(foot[:, 1] > LEAST_DIP, foot[:, 1], np.nan)
    width, tallness = (distance * np.linalg.norm(span, axis=1) for span in (right - left, top - foot))
    return np.column_stack([width, width, tallness])
