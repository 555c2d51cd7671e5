"""`make demo`, and the drive that it draws."""

import subprocess
import sys

import cv2
import numpy as np

from exnet_ros.boxes import iou
from exnet_ros.demo.drive import FRAMES, synthetic_drive
from exnet_ros.sources import read_frames


def demo(*arguments, cwd):
    command = [sys.executable, "-m", "exnet_ros.demo", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)


def test_the_shipped_model_finds_every_plain_car_in_four_frames_of_five(detector):
    all_found = []
    for drawn in synthetic_drive():
        found = detector.detect(drawn.bgr)
        assert len(drawn.boxes) >= 2
        overlaps = iou(drawn.boxes, found.boxes[found.labels == "car"])
        all_found.append((overlaps.max(axis=1, initial=0) > 0.5).all())
    assert len(all_found) == FRAMES and np.mean(all_found) >= 0.8


def test_the_demo_answers_every_frame_and_keeps_an_earlier_video(tmp_path):
    for folder in ("my frames", "out"):
        (tmp_path / folder).mkdir()
    (tmp_path / "out" / "demo.mp4").write_text("earlier")
    for index, drawn in enumerate(synthetic_drive(range(20, 23))):
        cv2.imwrite(str(tmp_path / "my frames" / f"{index}.png"), drawn.bgr)
    result = demo("my frames", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert [line.split(":")[0] for line in result.stdout.splitlines() if " car " in line] == ["0", "1", "2"]
    assert ", heading " in result.stdout
    assert [frame.size for frame in read_frames(tmp_path / "out" / "demo-2.mp4")] == [(1280, 400)] * 3
    assert (tmp_path / "out" / "demo.mp4").read_text() == "earlier"


def test_bad_input_gets_a_message(tmp_path):
    result = demo("missing.mp4", cwd=tmp_path)
    assert result.returncode == 1 and "missing.mp4" in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())
