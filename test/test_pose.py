from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenery import CAR, FRAME, LENSES, body_to_optical, camera, seen
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from exnet_ros import Detections
from exnet_ros.boxes import centres, extents, wrap_angle
from exnet_ros.datasets import read_set
from exnet_ros.errors import CalibrationError, SettingError
from exnet_ros.scene import Camera, Mount, Scene, edges, kitti_poses

SEEDED = settings(derandomize=True, deadline=None, max_examples=40)
NO_SIZE = np.full((1, 3), np.nan)


def place(found, lens="none", mount=None):
    return Scene(camera(lens), False, mount).update(found, 0.0, FRAME)


def doubt(found, mount=None):
    return np.trace(place(found, mount=mount).covariances[0, :3, :3]) ** 0.5


@pytest.mark.parametrize("lens", LENSES)
@SEEDED
@given(
    depth=st.floats(12, 70),
    side=st.floats(-0.5, 0.5),
    rotation=st.floats(-np.pi, np.pi),
    pitch=st.floats(-0.1, 0.3),
    height=st.sampled_from([None, 1.65]),
)
def test_a_perfect_box_gives_back_the_pose(lens, depth, side, rotation, pitch, height):
    found, centre = seen([side * depth, 0.9, depth], rotation, lens, pitch)
    placed = place(found, lens, Mount(height, pitch))
    assert np.linalg.norm(placed.positions[0] - centre) < 0.01 * depth
    turn = Rotation.from_quat(placed.orientations[0]) * body_to_optical(rotation, pitch).inv()
    assert turn.magnitude() < 0.005
    assert np.linalg.eigvalsh(placed.covariances[0]).min() > 0


def test_kitti_poses_are_bottom_centres_and_rotation_y():
    locations, rotations = kitti_poses(place(seen([5, 0.9, 20], 2.5)[0]))
    assert locations[0] == pytest.approx([5, 1.65, 20], abs=0.02)
    assert rotations[0] == pytest.approx(2.5, abs=0.002)


def test_kitti_labels_give_back_their_own_locations(shared_data):
    errors = []
    for frame in read_set(shared_data / "kitti", "train").frames[::60]:
        calibrated = Camera.read(shared_data / f"kitti/training/calib/{frame.image.stem}.txt")
        found = Detections(frame.boxes, labels=frame.labels, alphas=frame.alphas, sizes=frame.sizes)
        locations = kitti_poses(Scene(calibrated, False).update(found, 0, (1242, 375)))[0]
        whole = (frame.truncation == 0) & (frame.labels == "car")
        errors += list((np.linalg.norm(locations - frame.locations, axis=1) / frame.locations[:, 2])[whole])
    assert len(errors) > 50 and np.median(errors) < 0.01


def test_without_a_camera_the_heading_is_relative_to_the_ray():
    found = Detections([[900, 300, 1000, 360]] * 2, labels=["car"] * 2, alphas=[-np.pi / 2, np.nan])
    placed = Scene().update(found, 0.0, FRAME)
    forward, up = Rotation.from_quat(placed.orientations[0]).apply([[1, 0, 0], [0, 0, 1]])
    assert [*forward, *up] == pytest.approx([0, 0, 1, 0, -1, 0], abs=1e-9)
    assert np.isnan(placed.positions).all()
    variances = placed.covariances.diagonal(axis1=1, axis2=2)
    assert (variances[:, :3] == 1e6).all() and variances[0, 4] < 1 and variances[1, 4] == 1e6


def test_covariance_grows_with_range_truncation_and_a_split_vote():
    near = seen([3, 0.9, 15], 0.3)[0]
    assert doubt(seen([6, 0.9, 30], 0.3)[0]) > 1.7 * doubt(near)
    assert doubt(seen([10.4, 0.9, 11.2], 0.3)[0]) > 1.2 * doubt(near)
    split = replace(near, flip_shares=[0.4])
    assert doubt(split) > doubt(near)
    assert place(split).covariances[0, 4, 4] > 100 * place(near).covariances[0, 4, 4]
    assert doubt(replace(near, size_spreads=[[0.3] * 3])) > doubt(near)


def test_the_covariance_holds_the_errors_that_it_assumes():
    rng, distances = np.random.default_rng(0), []
    for _ in range(200):
        depth = rng.uniform(15, 50)
        found, centre = seen([rng.uniform(-0.5, 0.5) * depth, 0.9, depth], rng.uniform(-3, 3))
        jitter = np.hypot(edges.EDGE_SHARE * np.tile(extents(found.boxes), 2), edges.EDGE_PIXELS)
        sizes = found.sizes * np.exp(0.05 * (rng.normal(size=3) + rng.normal()))
        noisy = replace(found, boxes=rng.normal(found.boxes, jitter), sizes=sizes)
        placed = place(replace(noisy, alphas=rng.normal(found.alphas, 0.08)))
        error = placed.positions[0] - centre
        distances.append(error @ np.linalg.solve(placed.covariances[0, :3, :3], error))
    assert 0.88 < np.mean(np.array(distances) < chi2.ppf(0.95, 3)) < 0.99


@pytest.mark.parametrize("centre", [[-13, 0.9, 14], [10.4, 0.9, 11.2]])
def test_a_car_half_out_of_the_frame_is_not_taken_for_a_distant_one(centre):
    found, truth = seen(centre, 0.0)
    placed = place(found)
    error = placed.positions[0] - truth
    assert np.linalg.norm(error) < 0.12 * np.linalg.norm(truth)
    assert error @ np.linalg.solve(placed.covariances[0, :3, :3], error) < chi2.ppf(0.68, 3)


def test_the_ground_plane_corrects_a_wrong_size():
    found, centre = seen([1, 0.9, 10], -1.5, sizes=[np.multiply(CAR, 1.15)])
    alone, joined = (
        abs(place(found, mount=mount).positions[0, 2] - centre[2]) for mount in (None, Mount(1.65))
    )
    assert joined < 0.7 * alone
    assert doubt(found, Mount(1.65)) < doubt(found)


def test_a_car_on_a_bridge_is_not_pulled_to_the_ground():
    found, centre = seen([2, -5, 30], 0.0)
    assert place(found, mount=Mount(1.65)).positions[0] == pytest.approx(centre, abs=0.5)


def test_sizes_fall_back_on_the_class_and_then_on_the_ground():
    car = seen([2, 0.9, 20], 1.0, sizes=NO_SIZE)[0]
    assert place(car).positions[0, 2] == pytest.approx(20, rel=0.05)
    barrel = seen([2, 1.15, 12], 0, size=(0.6, 0.6, 1), label="barrel", sizes=NO_SIZE, alphas=[np.nan])[0]
    assert np.isnan(place(barrel).positions).all() and place(barrel).covariances[0, 0, 0] == 1e6
    on_the_road = place(barrel, mount=Mount(1.65))
    assert on_the_road.positions[0] == pytest.approx([2, 1.15, 12], rel=0.05)
    assert on_the_road.sizes[0, 2] == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("lens", LENSES)
@settings(SEEDED, max_examples=100)
@given(
    xs=st.tuples(st.floats(0, FRAME[0]), st.floats(0, FRAME[0])),
    ys=st.tuples(st.floats(0, FRAME[1]), st.floats(0, FRAME[1])),
    alpha=st.floats(-4, 4) | st.just(np.nan),
    label=st.sampled_from(["car", "truck", "pedestrian", "horse"]),
    mount=st.sampled_from([Mount(), Mount(1.5, 0.1)]),
)
def test_any_box_gives_a_usable_pose(lens, xs, ys, alpha, label, mount):
    found = Detections([[min(xs), min(ys), max(xs), max(ys)]], [0.5], [label], [alpha])
    scene = Scene(camera(lens), mount=mount)
    for stamp in (0.0, 0.1):
        placed = scene.update(found, stamp, FRAME)
        assert np.linalg.norm(placed.orientations) == pytest.approx(1)
        assert np.linalg.eigvalsh(placed.covariances[0]).min() > 0
        assert not placed.positions[0] @ camera(lens).rays(centres(found.boxes))[0] <= 0
        assert not abs(wrap_angle(placed.alphas[0] - alpha)) > 1e-6


def test_a_frame_of_another_size_costs_that_frame_alone():
    scene, found = Scene(camera()), seen([2, 0.9, 20], 0.0)[0]
    first = scene.update(found, 0.0, FRAME)
    with pytest.raises(CalibrationError):
        scene.update(found, 0.1, (1, 1))
    assert scene.update(found, 0.2, FRAME).ids == first.ids


@pytest.mark.parametrize("fields", [(0, 0), (-1, 0), (np.nan, 0), (165, 0), (1.5, 10), (1.5, np.nan)])
def test_impossible_mounts_are_refused(fields):
    with pytest.raises(SettingError):
        Mount(*fields)
