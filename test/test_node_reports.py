"""The ten things that users of other detector nodes report."""

import signal
import time

import cv2
import numpy as np
import pytest
from ros_rig import BEST_EFFORT, ERROR, RELIABLE, boxes_of, frame, noise, reply_to, road, running, values_of
from sensor_msgs.msg import Image

from exnet_ros.boxes import iou
from exnet_ros.ros.peer import stop_node, wait_for


@pytest.fixture(scope="module")
def rig():
    with running() as rig:
        yield rig


@pytest.fixture(scope="module")
def feed(rig):
    return rig.feed().connect()


def test_1_a_wrong_topic_is_named_and_a_late_publisher_of_either_reliability_is_followed():
    with running() as rig:
        rig.peer.node.create_publisher(Image, "cam/image", 1)
        status = rig.status(lambda status: f"{rig.namespace}/cam/image (raw)" in status.message)
        assert status.level == ERROR
        rig.logged(f"nobody publishes Image on {rig.namespace}/image_raw")
        for qos, name in ((BEST_EFFORT, "best_effort"), (RELIABLE, "reliable")):
            feed = rig.feed(qos=qos)
            rig.status(lambda status, name=name: values_of(status).get("reliability") == name)
            feed.connect()
            rig.peer.node.destroy_publisher(feed.publisher)


def test_2_frames_do_not_queue(rig, feed):
    burst = [frame(road()) for _ in range(40)]
    before = int(values_of(rig.status())["frames_dropped"])
    for message in burst[:-1]:
        feed.publisher.publish(message)
    feed.ask(burst[-1])
    answered = sum(reply_to(message, feed.answers) is not None for message in burst)
    assert answered < 20
    rig.status(lambda status: int(values_of(status)["frames_dropped"]) == before + 40 - answered)


@pytest.mark.parametrize("encoding", ["bgra8", "yuv422_yuy2"])
def test_3_bgra_and_yuyv_give_the_same_cars(feed, detector, encoding):
    if encoding == "bgra8":
        pixels = cv2.cvtColor(road(), cv2.COLOR_BGR2BGRA)
    else:
        planes = cv2.cvtColor(road(), cv2.COLOR_BGR2YUV_I420)
        u, v = planes[400:].reshape(2, 200, 640).repeat(2, axis=1)
        pixels = np.dstack([planes[:400], np.dstack([u, v]).reshape(400, 1280)])
    message = frame(road())
    message.encoding, message.step, message.data = encoding, pixels[0].size, pixels.tobytes()
    best = detector.detect(road()).boxes[:2]
    assert len(best) == 2
    assert (iou(best, boxes_of(feed.ask(message))).max(axis=1) > 0.7).all()


def test_4_answers_carry_the_header_of_their_frame(feed):
    answer = feed.ask(frame(road(), stamp_ns=1_234_567_890_123_456_789))
    assert (answer.header.stamp.sec, answer.header.stamp.nanosec) == (1_234_567_890, 123_456_789)
    assert answer.detections
    assert all(detection.header == answer.header for detection in answer.detections)


def test_5_an_empty_road_gives_an_empty_array(feed):
    assert list(feed.ask(frame(np.full((120, 320, 3), 110, np.uint8))).detections) == []


@pytest.mark.parametrize("scale", [1, 1.5])
def test_6_boxes_are_in_the_pixels_of_the_camera(feed, detector, scale):
    bgr = cv2.resize(road(), None, fx=scale, fy=scale)
    answer, expected = feed.ask(frame(bgr)), detector.detect(bgr)
    np.testing.assert_allclose(boxes_of(answer), expected.boxes, atol=0.01)
    red_car = np.array([[777, 177, 942, 273]]) * scale
    assert iou(red_car, boxes_of(answer)).max() > 0.5
    hypotheses = [detection.results[0].hypothesis for detection in answer.detections]
    assert [hypothesis.class_id for hypothesis in hypotheses] == expected.labels.tolist()
    np.testing.assert_allclose([hypothesis.score for hypothesis in hypotheses], expected.scores, atol=1e-5)


def test_7_the_debug_image_is_drawn_only_for_a_listener(rig, feed):
    feed.ask(frame(road()))
    assert values_of(rig.status())["debug_images_drawn"] == "0"
    with rig.listening(Image, "exnet/debug_image") as pictures:
        picture = feed.ask_until(pictures, lambda: frame(road()))
    assert (picture.width, picture.height, picture.encoding) == (1280, 400, "bgr8")
    assert 0 < np.mean(np.frombuffer(picture.data, np.uint8) != road().ravel()) < 0.2
    rig.status(lambda status: values_of(status)["debug_images_drawn"] != "0")


def test_8_the_last_frame_is_answered_once(rig, feed):
    last = frame()
    feed.ask(last)
    rig.status(lambda status: status.message.startswith("silent"))
    time.sleep(0.3)
    assert feed.answers[-1].header == last.header
    assert sum(answer.header == last.header for answer in feed.answers) == 1


def test_9_stamps_may_jump_back_repeat_or_be_zero(feed):
    def ids(seconds):
        return {detection.id for detection in feed.ask(frame(road(), int(seconds * 1e9))).detections}

    first_loop = ids(100.0)
    assert first_loop and ids(100.1) == first_loop
    second_loop = ids(50.0)
    assert len(second_loop) == len(first_loop) and second_loop.isdisjoint(first_loop)
    unstamped = ids(0)
    assert len(unstamped) == len(first_loop) and ids(0) == ids(0) == unstamped


def test_10_ctrl_c_in_mid_frame_is_quiet():
    with running({"silence_timeout": 100.0, "latency_budget": 100.0}) as rig:
        feed = rig.feed().connect()
        large = noise(1920, 1080)
        feed.publisher.publish(frame(large))
        feed.publisher.publish(frame(large))
        wait_for(lambda: "detecting on" in rig.log, "the start")
        before = rig.log
        rig.process.send_signal(signal.SIGINT)  # launch forwards a second one
        assert stop_node(rig.process) == 0
        assert rig.log == before
