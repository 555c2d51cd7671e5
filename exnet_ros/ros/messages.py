"""Detections as vision_msgs.

Each function takes `make(type_name, **fields)`, so that rosbags' types can stand in for rclpy's.
Numbers go through `tolist`: a NumPy scalar in a float field aborts the process when it is serialised.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from exnet_ros.boxes import centres, extents
from exnet_ros.detections import Detections
from exnet_ros.scene.unknowns import UNKNOWN_VARIANCE

Make = Callable[..., Any]


@cache
def _installed_type(type_name: str) -> type:
    module, _, name = type_name.rpartition("/")
    return getattr(import_module(module.replace("/", ".")), name)


def make_installed(type_name: str, /, **fields: Any) -> Any:
    """A message of a type that rclpy can publish, named like "vision_msgs/msg/Point2D"."""
    return _installed_type(type_name)(**fields)


def detections_2d(found: Detections, header: Any, make: Make = make_installed) -> Any:
    """A Detection2DArray, with boxes in the frame's own pixels."""
    boxes = [
        make(
            "vision_msgs/msg/BoundingBox2D",
            center=make(
                "vision_msgs/msg/Pose2D", position=make("vision_msgs/msg/Point2D", x=x, y=y), theta=0.0
            ),
            size_x=width,
            size_y=height,
        )
        for x, y, width, height in np.hstack([centres(found.boxes), extents(found.boxes)]).tolist()
    ]
    return _array("Detection2D", found, _hypotheses(found, make), boxes, header, make)


def detections_3d(found: Detections, header: Any, make: Make = make_installed) -> Any:
    """A Detection3DArray of the objects that have a position, in the image's optical frame."""
    found = placed(found)
    hypotheses = _hypotheses(found, make)
    boxes = [
        make(
            "vision_msgs/msg/BoundingBox3D",
            center=hypothesis.pose.pose,
            size=make("geometry_msgs/msg/Vector3", x=length, y=width, z=height),
        )
        for hypothesis, (length, width, height) in zip(
            hypotheses, np.nan_to_num(found.sizes).tolist(), strict=True
        )
    ]
    return _array("Detection3D", found, hypotheses, boxes, header, make)


def placed(found: Detections) -> Detections:
    """The objects whose position is known."""
    known = np.isfinite(found.positions).all(axis=1)
    return found if known.all() else found[known]


def poses(found: Detections, make: Make = make_installed) -> list[Any]:
    """A geometry_msgs/Pose for each object. What is unknown is the origin, or no rotation."""
    orientations = np.where(np.isnan(found.orientations), [0.0, 0.0, 0.0, 1.0], found.orientations)
    return [
        make(
            "geometry_msgs/msg/Pose",
            position=make("geometry_msgs/msg/Point", x=x, y=y, z=z),
            orientation=make("geometry_msgs/msg/Quaternion", x=i, y=j, z=k, w=w),
        )
        for x, y, z, i, j, k, w in np.hstack([np.nan_to_num(found.positions), orientations]).tolist()
    ]


def _hypotheses(found: Detections, make: Make) -> list[Any]:
    covariances = np.where(np.isnan(found.covariances), np.eye(6) * UNKNOWN_VARIANCE, found.covariances)
    rows = found.labels.tolist(), found.scores.tolist(), poses(found, make), covariances.reshape(-1, 36)
    return [
        make(
            "vision_msgs/msg/ObjectHypothesisWithPose",
            hypothesis=make("vision_msgs/msg/ObjectHypothesis", class_id=label, score=score),
            pose=make("geometry_msgs/msg/PoseWithCovariance", pose=pose, covariance=covariance),
        )
        for label, score, pose, covariance in zip(*rows, strict=True)
    ]


def _array(kind: str, found: Detections, hypotheses: list, boxes: list, header: Any, make: Make) -> Any:
    tracks = [str(track) if track >= 0 else "" for track in found.ids.tolist()]
    detections = [
        make(f"vision_msgs/msg/{kind}", header=header, results=[hypothesis], bbox=box, id=track)
        for hypothesis, box, track in zip(hypotheses, boxes, tracks, strict=True)
    ]
    return make(f"vision_msgs/msg/{kind}Array", header=header, detections=detections)
