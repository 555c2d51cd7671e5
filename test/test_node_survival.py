"""Whatever arrives, a bad frame costs that frame alone, and the diagnostics say what is wrong."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from image_fields import image_fields
from ros_rig import ERROR, OK, WARN, boxes_of, frame, fresh_header, noise, reply_to, road, running, values_of
from sensor_msgs.msg import Image

from exnet_ros.errors import FrameError
from exnet_ros.ros.decoding import decode_image
from exnet_ros.ros.peer import wait_for

DRIVER = """
import os, sys, time
import ros_rig
del os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"]  # a killed process leaves its shared memory behind
peer = ros_rig.Peer(sys.argv[1])
publisher = peer.node.create_publisher(ros_rig.Image, "image_raw", getattr(ros_rig, sys.argv[2]))
for _ in range(2400):
    message = ros_rig.frame()
    message.header.frame_id = sys.argv[2]
    publisher.publish(message)
    time.sleep(0.05)
"""


@pytest.fixture(scope="module")
def rig():
    with running({"latency_budget": 100.0}) as rig:
        yield rig


@pytest.fixture(scope="module")
def feed(rig):
    return rig.feed().connect()


def test_a_camera_that_is_killed_and_comes_back_with_other_qos():
    with running() as rig:
        feed = rig.feed()
        rig.peer.node.destroy_publisher(feed.publisher)
        for qos in ("RELIABLE", "BEST_EFFORT", "LATCHED"):
            driver = subprocess.Popen(
                [sys.executable, "-c", DRIVER, rig.namespace, qos], cwd=Path(__file__).parent
            )
            try:
                wait_for(lambda qos=qos: any(a.header.frame_id == qos for a in feed.answers), qos)
            finally:
                driver.kill()
                driver.wait()
            assert (
                values_of(rig.status(lambda status: status.message.startswith("silent")))["blind"] == "true"
            )


def test_size_and_encoding_may_change_between_frames(feed):
    expected = boxes_of(feed.ask(frame(road())))
    assert len(expected)
    for bgr in (noise(1, 1), noise(333, 2), noise(2, 333), road()[::2, ::2]):
        feed.ask(frame(bgr))
        swapped = frame(road()[..., ::-1])
        swapped.encoding = "rgb8"
        np.testing.assert_allclose(boxes_of(feed.ask(swapped)), expected)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"step": 7}, "step is 7"),
        ({"height": 47}, "data has 9216 bytes"),
        ({"encoding": "32FC1"}, "unknown encoding '32FC1'"),
        ({"width": 9000, "height": 9000}, "64 megapixels"),
    ],
)
def test_a_bad_frame_is_dropped_with_its_cause(rig, feed, fields, cause):
    bad = frame()
    for name, value in fields.items():
        setattr(bad, name, value)
    status = rig.status(
        lambda status: cause in status.message and cause in rig.log,
        meanwhile=lambda: feed.publisher.publish(bad),
    )
    assert status.level in (WARN, ERROR)
    feed.ask(frame())
    assert reply_to(bad, feed.answers) is None


def test_the_log_is_throttled(rig, feed):
    for _ in range(30):
        bad = frame()
        bad.encoding = "throttled"
        feed.publisher.publish(bad)
        feed.ask(frame())
    stamps = [
        float(line.split("[")[2].rstrip("] ")) for line in rig.log.splitlines() if "dropped a frame" in line
    ]
    assert stamps and (np.diff(stamps) > 0.5).all()


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(image_fields())
def test_random_image_fields(feed, fields):
    message = Image(header=fresh_header(), **fields)
    try:
        decode_image(message)
    except FrameError:
        feed.publisher.publish(message)
        feed.ask(frame())
        assert reply_to(message, feed.answers) is None
    else:
        feed.ask(message)


@pytest.mark.parametrize(
    ("kind", "picture"),
    [
        ("black", lambda: noise() // 16),
        ("blown out", lambda: 255 - noise() // 32),
        ("frozen", lambda: road()[:64, :64]),
    ],
)
def test_a_blind_camera_is_reported_and_still_answered(rig, feed, kind, picture):
    status = rig.status(lambda s: s.message.startswith(kind), meanwhile=lambda: feed.ask(frame(picture())))
    assert (status.level, values_of(status)["blind"]) == (ERROR, "true")


def test_an_empty_road_is_healthy(rig, feed):
    def empty_road():
        assert not feed.ask(frame(110 + noise() // 64)).detections

    status = rig.status(lambda status: status.level == OK, meanwhile=empty_road)
    values = values_of(status)
    assert status.hardware_id == f"{rig.namespace}/image_raw"
    assert (values["blind"], values["calibrated"], values["detections"]) == ("false", "false", "0")
    assert float(values["rate_in_hz"]) > 0 and float(values["rate_out_hz"]) > 0
    assert 0 < float(values["latency_p50_ms"]) <= float(values["latency_p99_ms"])
    assert float(values["last_frame_age_s"]) <= 0.6


def test_a_blown_latency_budget_is_reported(rig, feed):
    with rig.changed("latency_budget", 0.0001, then=100.0):
        status = rig.status(
            lambda s: "over the budget of 0.1 ms" in s.message, meanwhile=lambda: feed.ask(frame())
        )
    assert status.level in (WARN, ERROR)
