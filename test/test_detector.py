"""The public API, with the shipped model. This file also runs on NumPy 1.26 and OpenCV 4."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from exnet_ros import Detections, Detector
from exnet_ros.boxes import extents, iou
from exnet_ros.cli.main import main
from exnet_ros.datasets import read_set
from exnet_ros.errors import FrameError, SettingError
from exnet_ros.evaluate import evaluate
from exnet_ros.model.file import SHIPPED_MODEL
from exnet_ros.model.trace import STAGES


@pytest.fixture(scope="module")
def val(shared_data):
    labelled = read_set(shared_data / "kitti", "val")
    return replace(labelled, frames=labelled.frames[::2])


@pytest.fixture(scope="module")
def street(shared_data):
    return cv2.VideoCapture(str(shared_data / "videos/udacity_test_video.mp4")).read()[1]


def test_accuracy_on_real_val_frames_stays_above_a_floor(detector, val):
    eager = detector.with_settings(min_score=0.01)
    result = evaluate(val, [eager.detect(cv2.imread(str(frame.image))) for frame in val.frames])
    assert result["car"].ap > 80
    assert result["car"].aos > 78
    assert result["pedestrian"].ap > 62
    assert result["cyclist"].ap > 30


def test_an_underexposed_frame_gives_the_same_objects(detector, shared_data):
    bgr = cv2.imread(str(shared_data / "kitti_tracking/image_02/0004/000200.jpg"))
    clear, dim = (detector.detect(cv2.convertScaleAbs(bgr, alpha=gain)) for gain in (0.7, 0.21))
    sure = clear.boxes[clear.scores > 0.8]
    assert len(sure) and (iou(sure, dim.boxes).max(1) > 0.85).all()
    cells = [detector.trace(cv2.convertScaleAbs(bgr, alpha=gain)).scan.cells for gain in (0.7, 0.21)]
    assert np.var(cells[0] - cells[1]) < 0.02 * cells[0].var()


def test_the_shipped_model_is_small_and_holds_no_pixels(detector):
    assert SHIPPED_MODEL.stat().st_size <= 8_000_000
    assert detector.classes == ("car", "truck", "pedestrian", "cyclist")
    assert not any(any(bank.exemplars.thumbnails) for c in detector.model.classes for bank in c.banks)


def test_no_shipped_exemplar_is_from_a_val_frame(detector, shared_data):
    val_names = {frame.image.name for frame in read_set(shared_data / "kitti", "val").frames}
    for exemplars in (bank.exemplars for c in detector.model.classes for bank in c.banks):
        assert val_names.isdisjoint(exemplars.frames[exemplars.sets == "kitti"])
        assert all(name[7] != "0" for name in exemplars.frames[exemplars.sets == "bdd"])
        assert (exemplars.sets == "kitti").any()


@pytest.mark.parametrize("zoom", [0.6, 1, 3])
def test_boxes_are_in_the_frames_own_pixels(detector, street, zoom):
    best = detector.detect(street)[0]
    found = detector.detect(cv2.resize(street, None, fx=zoom, fy=zoom))
    assert iou(best.boxes * zoom, found.boxes).max() > 0.7


@pytest.mark.parametrize("width", [640, 1280, 1920])
def test_a_car_that_fills_the_frame_is_found_once(detector, val, width):
    cars = [
        (frame, box)
        for frame in val.frames
        for box in frame.boxes[(frame.labels == "car") & (frame.occlusion == 0) & (frame.truncation == 0)]
        if box[3] - box[1] > 110
    ][:10]
    alone = 0
    for frame, box in cars:
        left, top, right, bottom = box.astype(int)
        crop = cv2.imread(str(frame.image))[max(top - 5, 0) : bottom + 5, max(left - 5, 0) : right + 5]
        crop = cv2.resize(crop, (width, width * crop.shape[0] // crop.shape[1]))
        found = detector.detect(crop)
        large = found.boxes[extents(found.boxes).min(1) > width / 4]  # a far car may show beside it
        alone += len(large) == 1 and iou(large, np.array([[0, 0, *crop.shape[1::-1]]]))[0, 0] > 0.5
    assert len(cars) == 10
    assert alone >= 8


def test_a_mirrored_frame_gives_mirrored_headings(detector, street):
    best = detector.detect(street)[0]
    found = detector.detect(street[:, ::-1])
    mirrored = np.array([[street.shape[1], 0, street.shape[1], 0]]) + best.boxes[:, [2, 1, 0, 3]] * [
        -1,
        1,
        -1,
        1,
    ]
    twin = found[iou(mirrored, found.boxes).argmax()]
    assert np.cos(twin.alphas - (np.pi - best.alphas)) > 0.95


@pytest.mark.parametrize("level", [0, 114, 255])
def test_a_blank_frame_has_no_objects(detector, level):
    assert len(detector.detect(np.full((480, 640, 3), level, np.uint8))) == 0


def test_a_region_of_interest_keeps_the_frames_coordinates(detector, street):
    best = detector.detect(street)[0]
    left, top, right, bottom = (best.boxes[0] + np.tile(extents(best.boxes)[0], 2) * [-1, -1, 1, 1]).clip(0)
    found = detector.with_settings(roi=(left, top, right, bottom)).detect(street)
    assert iou(best.boxes, found.boxes).max() > 0.7
    assert (found.boxes[:, :2] >= [int(left), int(top)]).all()
    with pytest.raises(FrameError, match="outside"):
        detector.with_settings(roi=(5000, 0, 6000, 100)).detect(street)


def test_settings_filter_and_leave_the_first_detector_alone(detector, street):
    found = detector.detect(street)
    assert "car" in found.labels
    assert "car" not in detector.with_settings(classes=("pedestrian",)).detect(street).labels
    assert len(detector.with_settings(top_w=1, classes="car", min_score=0).detect(street)) == 1
    assert len(detector.with_settings(min_score=0.001).detect(street)) >= len(found)
    assert np.array_equal(detector.detect(street).boxes, found.boxes)


def test_threads_do_not_change_the_result(detector, street):
    expected = detector.detect(street)
    with ThreadPoolExecutor(3) as pool:
        results = [*pool.map(detector.detect, [street] * 6), Detector.load(threads=2).detect(street)]
    for found in results:
        assert np.allclose(found.boxes, expected.boxes, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"provider": "TensorrtExecutionProvider"}, "no provider Tensorrt"),
        ({"threads": 0}, "threads"),
        ({"min_score": float("nan")}, "min_score"),
        ({"top_w": 0}, "top_w"),
        ({"classes": ("tram",)}, "no class 'tram'"),
        ({"roi": (10, 10, 5, 20)}, "roi"),
    ],
)
def test_a_bad_setting_is_refused_with_its_reason(settings, cause):
    with pytest.raises(SettingError, match=cause):
        Detector.load(**settings)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "cv2.imread gives None"),
        (np.zeros((8, 8), np.uint8), r"shape \(8, 8\)"),
        (np.zeros((8, 8, 3), np.float32), "float32"),
        (np.zeros((0, 8, 3), np.uint8), "empty"),
        (np.broadcast_to(np.uint8(0), (8001, 8000, 3)), "64 megapixels"),
    ],
)
def test_a_bad_frame_is_refused_with_its_reason(detector, frame, cause):
    with pytest.raises(FrameError, match=cause):
        detector.detect(frame)


def test_detection_imports_neither_torch_nor_ros():
    program = "import sys, exnet_ros; exnet_ros.Detector.load(); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "onnxruntime" in modules.split()
    assert {"torch", "rclpy", "numba", "scipy"}.isdisjoint(modules.split())


def test_bench_lists_every_stage(tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "grey.png"), np.full((60, 80, 3), 90, np.uint8))
    assert main(["bench", str(tmp_path / "grey.png"), "--frames", "2"]) == 0
    printed = capsys.readouterr().out
    assert all(stage in printed for stage in (*STAGES, "total", "80×60"))


def test_detections_check_their_columns_and_index_together():
    found = Detections([[0, 0, 1, 1], [0, 0, 2, 2]], [0.9, 0.5], ["car", "truck"])
    assert found[found.scores < 0.6].labels.tolist() == ["truck"]
    assert np.isnan(found[0].alphas).all()
    assert len(Detections.empty()) == 0
    with pytest.raises(ValueError, match="scores"):
        Detections([[0, 0, 1, 1]], [0.9, 0.5])
