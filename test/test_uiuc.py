"""The UIUC Cars reader and its equal-error scorer."""

import cv2
import numpy as np
import pytest

from exnet_ros import Detections
from exnet_ros.datasets import read_set
from exnet_ros.errors import DatasetError
from exnet_ros.evaluate.uiuc import Ranking, accepted, equal_error_table, rank
from exnet_ros.learn.hog_scenes import is_crop_set

CAR = np.array([[0.0, 0, 100, 40]])


def write_set(root, listing, names=("TestImages/test-0", "TestImages/test-1")):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(root / f"{name}.pgm"), np.zeros((40, 100), np.uint8))
    if listing is not None:
        (root / "trueLocations.txt").write_bytes(listing)
    return root


@pytest.mark.parametrize(
    ("split", "frames", "cars"), [("train", 1050, 550), ("single-scale", 170, 200), ("multi-scale", 108, 139)]
)
def test_the_public_set_has_the_counts_of_the_paper(shared_data, split, frames, cars):
    labelled = read_set(shared_data / "uiuc", split)
    assert (len(labelled.frames), sum(len(frame.boxes) for frame in labelled.frames)) == (frames, cars)
    assert is_crop_set(labelled) == (split == "train")


def test_training_needs_only_the_crops(tmp_path):
    write_set(tmp_path, None, ["TrainImages/neg-0", "TrainImages/pos-0"])
    assert [frame.boxes.tolist() for frame in read_set(tmp_path, "train").frames] == [[], CAR.tolist()]
    with pytest.raises(DatasetError, match="has no TestImages"):
        read_set(tmp_path, "val")


@pytest.mark.parametrize("listing", [b"0: (5,-3)\n1:\n", b"\xef\xbb\xbf0 : ( 5, -3 ) \r\n\r\n1:"])
def test_a_label_is_row_then_column_and_may_be_negative(tmp_path, listing):
    frames = read_set(write_set(tmp_path, listing), "val").frames
    assert [frame.boxes.tolist() for frame in frames] == [[[-3, 5, 97, 45]], []]


@pytest.mark.parametrize(
    ("listing", "cause"),
    [
        (b"0: (5,3\n1:", "line 1: expected"),
        (b"0: (5,3,90)\n1:", r"line 1: .* is \(row,column\)"),
        (b"0:\n1: (5,x)", "line 2: 'x' is not a number"),
        (b"0:\n0:", "line 2: test-0 is listed twice"),
        (b"0: (5,3)", "has no line for .*test-1"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, listing, cause):
    with pytest.raises(DatasetError, match=cause):
        read_set(write_set(tmp_path, listing), "val")


@pytest.mark.parametrize(
    ("move", "single", "multi", "overlap"),
    [
        ([24, 0, 24, 0], True, True, True),
        ([26, 0, 26, 0], False, False, True),
        ([0, 11, 0, 11], False, False, True),
        ([20, 8, 20, 8], False, False, False),
        ([-13, -5, 13, 5], True, False, True),
    ],
)
def test_the_acceptance_rules(move, single, multi, overlap):
    rules = [("ellipse", False), ("ellipse", True), ("overlap", True)]
    assert [accepted(CAR, CAR + move, *rule).item() for rule in rules] == [single, multi, overlap]


def test_a_car_is_matched_once(tmp_path):
    labelled = read_set(write_set(tmp_path, b"0: (0,0)\n1: (0,0)"), "val")
    found = [Detections([*CAR, *CAR], [0.8, 0.9], ["car"] * 2), Detections(CAR, [0.7], ["car"])]
    assert rank(labelled, found, "ellipse").hits.tolist() == [True, False, True]
    assert "50.0% (1 of 2 cars missed)" in equal_error_table(labelled, found)
    assert rank(labelled, [Detections.empty()] * 2, "overlap").misses == 2


def test_a_tie_at_the_equal_error_point_counts_against():
    assert Ranking(np.array([True, False]), np.array([1.0, 1.0]), 1).misses == 1
