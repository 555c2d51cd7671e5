"""`exnet detect` on one recording."""

import json
import resource
import subprocess
import sys

import cv2
import numpy as np
import pytest
from bag_making import PERIOD_NS, START_NS, camera_bag, cut, numbered, recording
from rosbags.highlevel import AnyReader

from exnet_ros.cli.main import main
from exnet_ros.demo.drive import synthetic_drive
from exnet_ros.scene import Camera, Scene, kitti_poses
from exnet_ros.sources import read_frames

LOW = 0.05
CAMERA = Camera((720, 720), (640, 200), frame_size=(1280, 400))


def detect(*words):
    return main(["detect", "--min-score", str(LOW), *map(str, words)])


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def visible(folder):
    return sorted(
        str(file.relative_to(folder)) for file in folder.rglob("*") if "exnet-receipt" not in file.name
    )


@pytest.fixture(scope="module")
def road():
    return [drawn.bgr for drawn in synthetic_drive(range(20, 23))]


@pytest.fixture(scope="module")
def bag(road, tmp_path_factory):
    return camera_bag(tmp_path_factory.mktemp("road"), road, "ros1")


@pytest.fixture(scope="module")
def expected(road, detector):
    scene, low = Scene(CAMERA), detector.with_settings(min_score=LOW)
    found = [scene.update(low.detect(bgr), index / 10, (1280, 400)) for index, bgr in enumerate(road)]
    assert all(map(len, found))
    return found


@pytest.fixture
def pictures(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for index in range(3):
        cv2.imwrite(str(folder / f"{index}.png"), numbered(index))
    return folder


def test_json_lines_hold_what_the_api_gives(bag, expected, tmp_path):
    assert detect(bag, "--out", tmp_path / "out.jsonl") == 0
    for index, (line, found) in enumerate(zip(lines(tmp_path / "out.jsonl"), expected, strict=True)):
        assert (line["frame"], line["stamp_ns"]) == (index, START_NS + index * PERIOD_NS)
        columns = {name: [each[name] for each in line["detections"]] for name in line["detections"][0]}
        assert columns["label"] == found.labels.tolist()
        assert columns["id"] == [None if track < 0 else track for track in found.ids]
        for name, values in (
            ("box", found.boxes),
            ("score", found.scores),
            ("orientation", found.orientations),
        ):
            np.testing.assert_allclose(columns[name], values, atol=1e-3)
        np.testing.assert_allclose(columns["position"][0], found.positions[0], atol=1e-2)


def test_kitti_text_has_kittis_columns_and_spelling(road, expected, tmp_path):
    cv2.imwrite(str(tmp_path / "000007.png"), road[0])
    (tmp_path / "calib").mkdir()
    (tmp_path / "calib/000007.txt").write_text("P2: 720 0 640 0 0 720 200 0 0 0 1 0\n")
    assert detect(tmp_path / "000007.png", "--calib", tmp_path / "calib", "--out", tmp_path / "out") == 0
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["000007.txt"]
    name, *numbers = (tmp_path / "out/000007.txt").read_text().splitlines()[0].split()
    best = expected[0][0]
    location, rotation = kitti_poses(best)
    wanted = np.r_[
        -1, -1, best.alphas, best.boxes[0], best.sizes[0, ::-1], location[0], rotation, best.scores
    ]
    assert name == best.labels[0].capitalize()
    np.testing.assert_allclose(np.array(numbers, float), wanted, atol=2e-3)


@pytest.mark.parametrize("name", ["out", "out.mcap"])
def test_a_bag_holds_vision_msgs_under_the_pictures_headers(bag, expected, tmp_path, name):
    assert detect(bag, "--format", "bag", "--out", tmp_path / name) == 0
    with AnyReader([tmp_path / name]) as reader:
        read = [(each.topic, reader.deserialize(data, each.msgtype)) for each, _, data in reader.messages()]
    assert sorted(topic for topic, _ in read) == ["/exnet/detections"] * 3 + ["/exnet/detections_3d"] * 3
    last = [message for topic, message in read if topic == "/exnet/detections"][-1]
    assert (last.header.frame_id, last.header.stamp.nanosec) == ("optical", 2 * PERIOD_NS)
    assert [each.results[0].hypothesis.score for each in last.detections] == pytest.approx(
        expected[-1].scores
    )


def test_each_camera_gets_a_video_with_its_boxes(road, tmp_path):
    with recording(tmp_path / "rig") as recorder:
        recorder.image("/front/image", 0, road[0])
        recorder.image("/rear/image", 0, numbered(0))
    assert detect(tmp_path / "rig", "--out", tmp_path / "out/seen.mp4") == 0
    assert visible(tmp_path / "out") == ["seen.front.mp4", "seen.rear.mp4"]
    (frame,) = read_frames(tmp_path / "out/seen.front.mp4")
    assert 200 < (cv2.absdiff(frame.bgr, road[0]).max(axis=2) > 80).sum() < road[0].size / 20


def test_a_rerun_skips_until_the_input_settings_or_result_change(pictures, tmp_path, capsys):
    def was_skipped(*extra):
        assert detect(pictures, "--out", tmp_path / "out", *extra) == 0
        return "already finished" in capsys.readouterr().out

    assert (was_skipped(), was_skipped()) == (False, True)
    (tmp_path / "out/1.txt").unlink()
    assert (was_skipped(), was_skipped()) == (False, True)
    cv2.imwrite(str(pictures / "3.png"), numbered(3))
    assert (was_skipped(), was_skipped("--overwrite"), was_skipped("--top-w", 5)) == (False, False, False)
    assert visible(tmp_path / "out") == ["0.txt", "1.txt", "2.txt", "3.txt"]


def test_nobody_elses_files_are_replaced(pictures, bag, tmp_path, capsys):
    (labels := pictures / "1.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    assert detect(pictures, "--out", pictures) == 1
    assert "1.txt exists" in capsys.readouterr().err
    assert labels.read_text().startswith("0 0.5") and not (pictures / "0.txt").exists()
    assert detect(pictures, "--out", pictures, "--overwrite") == 0
    assert not labels.read_text().startswith("0 0.5")
    assert detect(bag, "--format", "bag", "--out", bag, "--overwrite") == 1
    assert "is an input" in capsys.readouterr().err


def test_a_bad_picture_is_named_and_the_earlier_result_stays_whole(pictures, tmp_path, capsys):
    out = tmp_path / "out.jsonl"
    assert detect(pictures, "--out", out) == 0
    (pictures / "1.png").write_text("not a picture")
    assert detect(pictures, "--out", out) == 1
    printed = capsys.readouterr()
    assert "1.png: not a readable picture" in printed.err and "out.jsonl.incomplete" in printed.out
    assert detect(pictures / "1.png", "--out", out) == 1
    assert len(lines(out)) == 3
    assert [line["frame"] for line in lines(tmp_path / "out.jsonl.incomplete/out.jsonl")] == [0, 2]


def test_a_truncated_bag_gives_its_frames_and_fails_on_every_run(tmp_path, capsys):
    cut(bag := camera_bag(tmp_path, map(numbered, range(10))), 0.5)
    for _ in range(2):
        assert detect(bag, "--out", tmp_path / "out.jsonl") == 1
        count = len(lines(tmp_path / "out.jsonl"))
        assert count >= 4 and f"broke after frame {count - 1}" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["out.jsonl", "out.mp4", "out.avi", "out.mcap"])
def test_a_failed_write_leaves_no_file(tmp_path, name):
    bag = camera_bag(tmp_path, map(numbered, range(40)))
    (out := tmp_path / "results").mkdir()
    ended = subprocess.run(
        [sys.executable, "-B", "-m", "exnet_ros.cli.main", "detect", bag, "--out", out / name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (7000, 7000)),
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 1 and f"{name} was not written" in ended.stderr
    assert "Traceback" not in ended.stderr and not list(out.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--out", "x.csv"], "does not say which format"),
        (["--out", "x.mp4", "--format", "jsonl"], "says video"),
        (["--out", "x", "--provider", "NoSuchProvider"], "NoSuchProvider"),
        (["--out", "x", "--min-score", "7"], "min_score"),
        (["--out", "x", "--model", "in/0.png"], "0.png"),
        (["--out", "x", "--calib", "far.txt"], "far.txt does not fit"),
        (["--out", "in/0.png", "--format", "kitti"], "not a folder"),
    ],
)
def test_a_bad_option_gets_a_message_and_writes_nothing(pictures, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(pictures.parent)
    (pictures.parent / "far.txt").write_text("P2: 720 0 640 0 0 720 200 0 0 0 1 0\n")
    before = visible(pictures.parent)
    assert detect(pictures, *words) == 1
    assert cause in capsys.readouterr().err and visible(pictures.parent) == before
