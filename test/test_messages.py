"""The vision_msgs types, and how detections fill them."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import ros_rig
from rclpy.serialization import deserialize_message, serialize_message

from exnet_ros import Detections
from exnet_ros.ros.markers import markers
from exnet_ros.ros.messages import detections_2d, detections_3d

UPSTREAM_HASHES = {
    "Detection2DArray": "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "Detection3DArray": "RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
    "LabelInfo": "RIHS01_3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783",
    "VisionInfo": "RIHS01_95d3116a17484ad91c9a2686e1d54890bbfc3ff6c6a2de137738c4950d45d284",
}
FOUND = Detections(
    boxes=np.array([[10, 20, 110, 60], [0, 0, 4, 8]], np.float32),
    scores=[0.75, 0.5],
    labels=["car", "kite"],
    alphas=[0.5, np.nan],
    ids=[7, -1],
    sizes=[[4, 2, 1.5], [np.nan] * 3],
    positions=[[1, 2, 30], [np.nan] * 3],
    orientations=[[0.5, -0.5, 0.5, 0.5], [np.nan] * 4],
    covariances=[np.arange(36).reshape(6, 6), np.full((6, 6), np.nan)],
)


def over_the_wire(message):
    return deserialize_message(serialize_message(message), type(message))


@pytest.mark.parametrize("name", UPSTREAM_HASHES)
def test_the_types_are_those_of_upstream(name):
    prefixes = [sys.prefix, *os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)]
    files = (Path(prefix, "share/vision_msgs/msg", f"{name}.json") for prefix in prefixes)
    hashes = json.loads(next(filter(Path.exists, files)).read_text())["type_hashes"]
    assert {"type_name": f"vision_msgs/msg/{name}", "hash_string": UPSTREAM_HASHES[name]} in hashes


def test_2d_detections():
    car, kite = over_the_wire(detections_2d(FOUND, ros_rig.fresh_header())).detections
    box, result = car.bbox, car.results[0]
    assert (box.center.position.x, box.center.position.y, box.size_x, box.size_y) == (60, 40, 100, 40)
    assert (box.center.theta, car.id, kite.id) == (0, "7", "")
    assert (result.hypothesis.class_id, result.hypothesis.score) == ("car", 0.75)
    assert (result.pose.pose.position.z, result.pose.pose.orientation.y) == (30, -0.5)
    assert result.pose.covariance.tolist() == list(range(36))
    unknown = kite.results[0].pose
    assert (unknown.pose.position.z, unknown.pose.orientation.w) == (0, 1)
    np.testing.assert_array_equal(unknown.covariance.reshape(6, 6), np.eye(6) * 1e6)


def test_3d_detections_and_markers_leave_out_what_has_no_position():
    header = ros_rig.fresh_header()
    (car,) = over_the_wire(detections_3d(FOUND, header)).detections
    assert (car.bbox.size.x, car.bbox.size.y, car.bbox.size.z) == (4, 2, 1.5)
    assert car.bbox.center == car.results[0].pose.pose and car.header == header
    _, *drawn = over_the_wire(markers(FOUND, header)).markers
    assert {marker.ns for marker in drawn} == {"boxes", "captions", "headings"} and len(drawn) == 3
    assert drawn[0].pose == car.bbox.center and drawn[0].scale == car.bbox.size
