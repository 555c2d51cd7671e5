"""Calibration, 3D output, compressed frames and several cameras."""

import time

import cv2
import numpy as np
import pytest
import yaml
from ros_rig import ERROR, LATCHED, OK, frame, fresh_header, noise, road, running, values_of
from sensor_msgs.msg import CameraInfo, CompressedImage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from exnet_ros.demo import drive
from exnet_ros.ros.peer import wait_for
from exnet_ros.ros.player import camera_info
from exnet_ros.scene import Camera

CAMERA = Camera((drive.FOCAL, drive.FOCAL), drive.CENTRE, frame_size=drive.SIZE)
RED_CAR = np.array([3.6, 0.86, 12.6])  # its centre in `road()`, in the optical frame


@pytest.fixture(scope="module")
def rig():
    parameters = {
        "cameras": ["front", "rear"],
        "tracking": True,
        "roi": [0, 0, 9, 9],
        "latency_budget": 100.0,
    }
    with running(parameters, ["-r", "front/image_raw:=nose/image_color"]) as rig:
        yield rig


@pytest.fixture(scope="module")
def front(rig):
    return rig.feed("nose/image_color", "exnet/front/detections").connect()


@pytest.fixture(scope="module")
def rear(rig):
    return rig.feed("rear/image_raw", "exnet/rear/detections").connect()


@pytest.fixture(scope="module")
def calibrate(rig, front):
    """Publishes once, latched, beside the remapped image topic, and waits for the node's verdict."""
    publisher = rig.peer.node.create_publisher(CameraInfo, "nose/camera_info", LATCHED)

    def publish(info, accept):
        publisher.publish(info)
        return rig.status(accept, "front", meanwhile=lambda: front.ask(frame(road())))

    return publish


def is_calibrated(status):
    return values_of(status)["calibrated"] == "true"


def positions_of(answer):
    places = [detection.results[0].pose.pose.position for detection in answer.detections]
    return np.array([(place.x, place.y, place.z) for place in places])


def test_a_parameter_that_does_not_exist_is_named(rig):
    rig.logged("there is no parameter roi")


def test_without_calibration_the_position_is_unknown(rear):
    pose = rear.ask(frame(road())).detections[0].results[0].pose
    assert pose.pose.position.z == 0 and pose.covariance[14] == 1e6


def test_camera_info_gives_boxes_in_metres_and_markers(rig, front, calibrate):
    calibrate(camera_info(CAMERA), is_calibrated)
    with rig.listening(Detection3DArray, "exnet/front/detections_3d") as heard:
        answer = front.ask_until(heard, lambda: frame(road()))
    misses = np.linalg.norm(positions_of(answer) - RED_CAR, axis=1)
    red = answer.detections[misses.argmin()]
    assert misses.min() < 3
    assert red.bbox.center == red.results[0].pose.pose and red.id
    assert red.bbox.size.x > red.bbox.size.y > 1
    assert 0 < red.results[0].pose.covariance[14] < 25

    with rig.listening(MarkerArray, "exnet/front/markers") as heard:
        wait_for(lambda: front.ask(frame(road())) and heard, "markers")
    assert heard[0].markers[0].action == Marker.DELETEALL
    assert sum(marker.type == Marker.CUBE for marker in heard[0].markers) == len(answer.detections)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"k": np.full(9, np.nan)}, "NaN"),
        ({"width": 640, "height": 480}, "640×480"),
        ({"d": [0.1, 0.2]}, "coefficients"),
        ({"k": np.zeros(9)}, ""),
    ],
)
def test_bad_camera_info_costs_only_the_third_dimension(front, calibrate, fields, cause):
    calibrate(camera_info(CAMERA), is_calibrated)
    info = camera_info(CAMERA)
    for name, value in fields.items():
        setattr(info, name, value)
    status = calibrate(info, lambda status: not is_calibrated(status) and cause in status.message)
    assert ("bad calibration" in status.message) == bool(cause)
    positions = positions_of(front.ask(frame(road())))
    assert len(positions) and not positions.any()


def test_a_calibration_file_serves_its_own_camera(rig, rear, tmp_path):
    info = camera_info(CAMERA)
    fields = {
        "image_width": 1280,
        "image_height": 400,
        "camera_matrix": {"rows": 3, "cols": 3, "data": info.k.tolist()},
    }
    (tmp_path / "rear.yaml").write_text(yaml.safe_dump(fields))
    with rig.changed("rear.camera_info_file", f"file://{tmp_path}/rear.yaml", then=""):
        alone = positions_of(rear.ask(frame(road(), 10**12)))
        with rig.changed("rear.camera_height", 1.6, then=0.0):
            grounded = positions_of(rear.ask(frame(road(), 10**11)))
    assert np.linalg.norm(grounded - RED_CAR, axis=1).min() < 3
    assert not np.allclose(alone, grounded)


@pytest.mark.parametrize("model", ["plumb_bob", "rational_polynomial", "equidistant"])
def test_the_player_describes_a_camera_as_it_is(model):
    d = [-0.1, 0.02, 0.001, 0.002, 0.01, 0.1, 0.0, 0.01][: {"plumb_bob": 5, "equidistant": 4}.get(model, 8)]
    camera = Camera.from_info(width=1280, height=400, k=camera_info(CAMERA).k, d=d, distortion_model=model)
    pixels = np.array([[200.0, 50.0], [900.0, 300.0]])
    np.testing.assert_allclose(Camera.from_message(camera_info(camera)).rays(pixels), camera.rays(pixels))


def test_a_silent_camera_does_not_hold_up_another(rig, front, rear):
    rig.status(lambda status: status.level == OK, "rear", meanwhile=lambda: rear.ask(frame()))
    status = rig.status(lambda status: status.level == ERROR, "front", meanwhile=lambda: rear.ask(frame()))
    assert status.message.startswith("silent") and status.hardware_id.endswith("/nose/image_color")


def test_a_camera_that_is_stuck_on_a_frame_does_not_hold_up_another(front, rear):
    huge = frame(cv2.resize(road(), (4000, 2500)))
    front.publisher.publish(huge)
    served = 0
    while not front.answers or front.answers[-1].header != huge.header:
        rear.ask(frame())
        served += 1
        assert served < 10_000
    assert served >= 3


def test_two_busy_cameras_share_the_node(front, rear):
    before = [len(feed.answers) for feed in (front, rear)]
    flood = frame(road())

    def counts():
        return [len(feed.answers) - start for feed, start in zip((front, rear), before, strict=True)]

    def is_done():
        for feed in (front, front, front, rear):
            feed.publisher.publish(flood)
        time.sleep(0.005)
        return sum(counts()) >= 30

    wait_for(is_done, "thirty answers")
    assert min(counts()) >= 8


def test_compressed_frames_in_simulated_time_that_stands_still():
    def compressed(bgr=None, cut=None):
        data = cv2.imencode(".jpg", noise() if bgr is None else bgr)[1].tobytes()[:cut]
        return CompressedImage(header=fresh_header(), format="rgb8; jpeg compressed bgr8", data=data)

    with running(
        {"image_transport": "compressed", "use_sim_time": True}, ["-r", "image_raw:=cam/image"]
    ) as rig:
        feed = rig.feed("cam/image/compressed", kind=CompressedImage).connect(compressed)
        feed.publisher.publish(compressed(road(), cut=9000))
        rig.logged("damaged or cut short")
        assert feed.ask(compressed(road())).detections
        assert rig.peer.node.count_subscribers("cam/camera_info") == 1
        rig.status(lambda status: status.message.startswith("silent"))
