"""A bag run offline gives the very messages that the real node publishes for its frames."""

import numpy as np
from bag_making import camera_bag
from ros_rig import boxes_of, frame, running  # skips this file where there is no rclpy

# isort: split
from rclpy.serialization import deserialize_message
from rosbags.rosbag2 import Reader
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray, Detection3DArray

from exnet_ros.cli.main import main
from exnet_ros.demo.drive import synthetic_drive


def replay(bag, topic, kind):
    with Reader(bag) as reader:
        return [
            deserialize_message(bytes(data), kind)
            for each, _, data in reader.messages()
            if each.topic == topic
        ]


def numbers_of(answer):
    rows = []
    for result in (detection.results[0] for detection in answer.detections):
        at, turn = result.pose.pose.position, result.pose.pose.orientation
        rows.append(
            [
                result.hypothesis.score,
                at.x,
                at.y,
                at.z,
                turn.x,
                turn.y,
                turn.z,
                turn.w,
                *result.pose.covariance,
            ]
        )
    return np.hstack([boxes_of(answer), rows])


def test_the_same_frames_give_the_same_messages(tmp_path):
    pictures = [drawn.bgr for drawn in synthetic_drive(range(20, 25))]
    bag, out = camera_bag(tmp_path, pictures), tmp_path / "out"
    assert main(["detect", str(bag), "--format", "bag", "--out", str(out), "--min-score", "0.1"]) == 0

    with running({"min_score": 0.1}) as rig, rig.listening(Detection3DArray, "exnet/detections_3d") as placed:
        infos = rig.peer.node.create_publisher(CameraInfo, "camera_info", 10)

        def blank():
            infos.publish(replay(bag, "/cam/camera_info", CameraInfo)[0])
            return frame(np.zeros_like(pictures[0]))

        feed = rig.feed().connect(blank)
        feed.ask_until(placed, blank)
        live = [feed.ask(image) for image in replay(bag, "/cam/image_raw", Image)]

    for ours, theirs in zip(replay(out, "/exnet/detections", Detection2DArray), live, strict=True):
        assert ours.header == theirs.header and len(ours.detections) > 0
        assert [(each.id, each.results[0].hypothesis.class_id) for each in ours.detections] == [
            (each.id, each.results[0].hypothesis.class_id) for each in theirs.detections
        ]
        np.testing.assert_allclose(numbers_of(ours), numbers_of(theirs), rtol=1e-6, atol=1e-6)
