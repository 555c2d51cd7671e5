from dataclasses import replace

import numpy as np
import pytest
from scenery import FRAME, camera, seen

from exnet_ros import Detections
from exnet_ros.boxes import wrap_angle
from exnet_ros.scene import Scene


def cars(*lefts, label="car", alpha=0.0, top=300):
    boxes = np.reshape([[left, top, left + 80, top + 40] for left in lefts], (-1, 4))
    return Detections(boxes, *([value] * len(lefts) for value in (0.9, label, alpha, 0.1, 0.1)))


def follow(frames, stamps=None, calibrated=False):
    scene = Scene(camera() if calibrated else None)
    stamps = np.arange(len(frames)) / 10 if stamps is None else stamps
    return [scene.update(found, stamp, FRAME) for found, stamp in zip(frames, stamps, strict=True)]


def ids(frames, stamps=None):
    return [found.ids.tolist() for found in follow(frames, stamps)]


def test_a_first_detection_comes_out_at_once_and_unchanged():
    found = seen([3, 0.9, 20], 1.0, flip_shares=[0.2])[0]
    tracked, alone = (Scene(camera(), tracking).update(found, 5.0, FRAME) for tracking in (True, False))
    assert (tracked.ids.tolist(), alone.ids.tolist()) == ([0], [-1])
    for column in ("boxes", "scores", "alphas", "positions", "orientations", "covariances"):
        assert getattr(tracked, column) == pytest.approx(getattr(alone, column))


def test_ids_follow_cars_that_cross():
    frames = [cars(100 + 45 * step, 900 - 45 * step) for step in range(18)]
    assert ids(frames) == [[0, 1]] * 18


def test_ids_follow_objects_and_not_rows():
    assert ids([cars(100, 500), cars(505, 900, 105)]) == [[0, 1], [1, 2, 0]]


def test_a_hidden_car_keeps_its_id_for_a_second_and_is_not_published():
    before = [cars(100 + 20 * step) for step in range(5)]
    assert ids([*before, *[cars()] * 5, cars(300)])[5:] == [[]] * 5 + [[0]]
    assert ids([*before, *[cars()] * 11, cars(420)])[-1] == [1]


def test_one_doubtful_glimpse_does_not_set_the_heading_of_a_later_track():
    glimpse = replace(cars(100, alpha=np.pi), scores=[0.45])
    last = follow([glimpse, cars(), cars(100)])[-1]
    assert (last.ids.tolist(), last.alphas.tolist()) == ([1], [0.0])
    assert ids([glimpse, glimpse, cars(), glimpse])[-1] == [0]


def test_motion_is_measured_in_stamps_and_not_in_frames():
    stamps = [0, 0.05, 0.1, 0.15, 0.2, 0.7]
    frames = [cars(100 + 400 * stamp) for stamp in stamps[:-1]] + [cars(200, 380)]
    assert ids(frames, stamps)[-1] == [1, 0]


@pytest.mark.parametrize("stamp", [9.0, 11.5])
def test_a_jump_back_or_a_gap_resets_and_ids_are_not_reused(stamp):
    assert ids([cars(100)] * 4, [10.0, 10.1, stamp, stamp + 0.1]) == [[0], [0], [1], [1]]


@pytest.mark.parametrize("stamp", [0.0, np.nan])
def test_stamps_that_never_advance_still_track_and_forget(stamp):
    frames = [cars(100 + 10 * step) for step in range(5)] + [cars()] * 12 + [cars(270)]
    tracked = ids(frames, [stamp] * len(frames))
    assert tracked[:5] == [[0]] * 5 and tracked[-1] == [1]


def test_a_change_of_frame_size_resets():
    scene = Scene()
    assert scene.update(cars(100), 0.0, FRAME).ids != scene.update(cars(100), 0.1, (640, 480)).ids


def test_only_lookalike_classes_share_a_track():
    assert ids([cars(100), cars(100, label="truck"), cars(100, label="pedestrian")]) == [[0], [0], [1]]


def test_single_flips_are_outvoted_and_shown_in_the_covariance():
    tracked = follow([cars(100, alpha=alpha) for alpha in [3.1, -3.1, 0.0, 3.1, 3.1, 0.05, -3.12]])
    assert all(abs(wrap_angle(found.alphas[0] - np.pi)) < 0.06 for found in tracked)
    assert tracked[2].covariances[0, 4, 4] > 2 * tracked[1].covariances[0, 4, 4]


def test_a_wrong_first_heading_is_put_right_once():
    alphas = [found.alphas[0] for found in follow([cars(100, alpha=a) for a in [1 - np.pi] + [1.0] * 9])]
    assert (np.abs(np.diff(alphas)) > 1).sum() == 1 and alphas[4] == pytest.approx(1)


def test_heading_follows_a_turn_through_the_back():
    truth = wrap_angle(2 + 0.07 * np.arange(60))
    alphas = [found.alphas[0] for found in follow([cars(100, alpha=alpha) for alpha in truth])]
    assert np.abs(wrap_angle(alphas - truth)).max() < 0.1


def test_a_frame_without_a_heading_keeps_the_tracks():
    tracked = follow([cars(100, alpha=alpha) for alpha in (np.nan, 1.0, np.nan)])
    assert [found.alphas[0] for found in tracked] == pytest.approx([np.nan, 1, 1], nan_ok=True)


def test_range_is_smoothed_without_lagging_behind_an_oncoming_car():
    rng, depths = np.random.default_rng(1), 60 - 1.2 * np.arange(42)
    frames = [seen([-3, 0.9, depth], np.pi / 2)[0] for depth in depths]
    frames = [replace(found, sizes=found.sizes * rng.normal(1, 0.04)) for found in frames]
    raw = [Scene(camera(), False).update(found, 0, FRAME).positions[0, 2] for found in frames] / depths - 1
    smooth = [found.positions[0, 2] for found in follow(frames, calibrated=True)] / depths - 1
    assert np.std(smooth[8:]) < 0.7 * np.std(raw[8:])
    assert abs(np.mean(smooth[8:] - raw[8:])) < 0.015


def test_range_follows_a_car_ahead_that_brakes_hard():
    depths = 25 - 4 * np.maximum(np.arange(40) / 10 - 2, 0) ** 2
    tracked = follow([seen([0, 0.9, depth], -np.pi / 2)[0] for depth in depths], calibrated=True)
    errors = [found.positions[0, 2] for found in tracked] - depths
    assert errors.max() < 0.8
    assert (errors < [found.covariances[0, 2, 2] ** 0.5 for found in tracked]).all()
