"""Transitions, signals and parameters."""

import signal
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from lifecycle_msgs.msg import Transition
from rcl_interfaces.srv import DescribeParameters
from ros_rig import CONFIG, LATCHED, WARN, boxes_of, frame, reply_to, road, running, values_of
from sensor_msgs.msg import Image
from vision_msgs.msg import LabelInfo, VisionInfo

from exnet_ros.model.file import save_model
from exnet_ros.ros.parameters import CAMERA_PARAMETERS, NODE_PARAMETERS
from exnet_ros.ros.peer import keep_traffic_local, start_node, stop_node, wait_for

STEPS_TO = {
    "unconfigured": [],
    "inactive": ["configure"],
    "active": ["configure", "activate"],
    "finalized": ["configure", "activate", "shutdown"],
}


@pytest.fixture(scope="module")
def rig():
    with running(arguments=["--params-file", str(CONFIG / "exnet.yaml")]) as rig:
        yield rig


@pytest.fixture(scope="module")
def feed(rig):
    return rig.feed().connect()


def test_an_outside_manager_can_make_every_transition():
    with running({"autostart": False, "model": "/no/such.model"}) as rig:
        feed = rig.feed()
        assert not rig.change("activate")
        assert not rig.change(number=Transition.TRANSITION_ACTIVATE)
        assert not rig.change("configure")
        assert rig.state == "unconfigured" and "/no/such.model" in rig.log
        assert rig.set("model", "").successful
        for _ in range(2):
            assert rig.change("configure") and rig.state == "inactive"
            for _ in range(2):
                assert rig.change("activate") and rig.state == "active"
                feed.connect()
                assert rig.change("deactivate") and rig.state == "inactive"
                ignored = frame()
                feed.publisher.publish(ignored)
                status = rig.status(lambda status: status.message.startswith("not active"))
                assert (status.level, values_of(status)["blind"]) == (WARN, "true")
                assert reply_to(ignored, feed.answers) is None
            assert rig.change("cleanup") and rig.state == "unconfigured"
            wait_for(lambda: not rig.peer.node.count_publishers("exnet/detections"), "the topics to go")
        assert rig.change("shutdown") and rig.state == "finalized"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("state", STEPS_TO)
def test_a_signal_ends_the_node_quietly_in_every_state(state, number):
    with running({"autostart": False}) as rig:
        assert all(rig.change(step) for step in STEPS_TO[state])
        assert rig.state == state
        assert stop_node(rig.process, number) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_node_quietly_while_it_starts(number):
    with running() as rig:
        maps = Path(f"/proc/{rig.process.pid}/maps")
        wait_for(lambda: "_rclpy_pybind11" in maps.read_text(), "the node's imports")
        assert stop_node(rig.process, number) == 0


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"provider": "TeapotExecutionProvider"}, "TeapotExecutionProvider"),
        ({"min_score": "high"}, "min_score"),
        ({"cameras": ["front left"]}, "'front left'"),
    ],
)
def test_a_node_that_cannot_start_says_why_and_exits(tmp_path, parameters, cause):
    keep_traffic_local()
    with (tmp_path / "log").open("w") as log:
        process = start_node("/refused", parameters, log=log)
        try:
            assert process.wait(120) == 1
        finally:
            process.kill()
    text = (tmp_path / "log").read_text()
    assert cause in text and "Traceback" not in text


def test_the_commented_file_holds_the_defaults_and_every_parameter_is_described(rig):
    text = (CONFIG / "exnet.yaml").read_text()
    written = yaml.safe_load(text)["/**"]["ros__parameters"]
    assert written == {
        name: [""] if spec.default == [] else spec.default for name, spec in NODE_PARAMETERS.items()
    }
    assert all(f"# {name}:" in text for name in CAMERA_PARAMETERS)
    names = [*NODE_PARAMETERS, *CAMERA_PARAMETERS]
    described = {
        d.name: d for d in rig.call(DescribeParameters, "describe_parameters", names=names).descriptors
    }
    assert all(described[name].description for name in names)
    assert described["min_score"].floating_point_range[0].to_value == 1
    assert described["top_w"].integer_range[0].from_value == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [("min_score", 1.0), ("top_w", 1), ("classes", ["cyclist"]), ("roi", [700, 0, 1280, 400])],
)
def test_settings_change_between_frames(rig, feed, detector, name, value):
    expected = detector.with_settings(**{name: value}).detect(road())
    assert len(expected) < len(feed.ask(frame(road())).detections)
    with rig.changed(name, value, then=(NODE_PARAMETERS | CAMERA_PARAMETERS)[name].default):
        assert boxes_of(feed.ask(frame(road()))) == pytest.approx(expected.boxes, abs=0.01)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("min_score", 1.5, "out of range"),
        ("min_score", float("nan"), "out of range"),
        ("top_w", 0, "out of range"),
        ("classes", ["unicorn"], "no class 'unicorn'"),
        ("classes", 3, "must be a list"),
        ("classes", None, "cannot be deleted"),
        ("roi", [50, 0, 10, 10], "left < right"),
        ("camera_info_file", "/no/such.yaml", "/no/such.yaml"),
        ("provider", "TeapotExecutionProvider", "TeapotExecutionProvider"),
        ("cameras", ["front"], "read-only"),
    ],
)
def test_a_bad_value_is_rejected_with_its_reason(rig, feed, name, value, reason):
    result = rig.set(name, value)
    assert not result.successful and reason in result.reason
    assert feed.ask(frame(road())).detections


def test_the_model_is_swapped_and_a_bad_file_leaves_the_old_one(rig, feed, detector, tmp_path):
    labels = rig.peer.listen(LabelInfo, "exnet/label_info", LATCHED)
    infos = rig.peer.listen(VisionInfo, "exnet/vision_info", LATCHED)
    wait_for(lambda: labels and infos, "the info topics")
    assert tuple(entry.class_name for entry in labels[-1].class_map) == detector.classes
    assert detector.model.digest in infos[-1].method
    version = infos[-1].database_version

    renamed = tuple(replace(each, name=each.name.upper()) for each in detector.model.classes)
    save_model(replace(detector.model, classes=renamed), tmp_path / "loud.model")
    (tmp_path / "cut.model").write_bytes((tmp_path / "loud.model").read_bytes()[:5000])

    def best_label():
        return feed.ask(frame(road())).detections[0].results[0].hypothesis.class_id

    with rig.changed("model", str(tmp_path / "loud.model"), then=""):
        assert best_label() == "CAR"
        wait_for(lambda: "CAR" in [entry.class_name for entry in labels[-1].class_map], "new labels")
        wait_for(lambda: infos[-1].database_version == version + 1, "a new version")
        result = rig.set("model", str(tmp_path / "cut.model"))
        assert not result.successful and "cut.model" in result.reason
        assert best_label() == "CAR"
    assert best_label() == "car"


def test_the_debug_image_can_show_the_exemplars(rig, feed):
    with (
        rig.changed("debug_exemplars", True, then=False),
        rig.listening(Image, "exnet/debug_image") as pictures,
    ):
        picture = feed.ask_until(pictures, lambda: frame(road()))
    band = picture.data[400 * picture.step :]
    assert picture.width == 1280 and len(set(band)) > 100
