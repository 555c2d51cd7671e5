from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scenery import FRAME, LENSES, K, camera, opencv_pixels

from exnet_ros.errors import CalibrationError
from exnet_ros.scene import Camera, is_rectified

SEEDED = settings(derandomize=True, deadline=None, max_examples=60)
P = [600, 0, 640, 0, 0, 600, 360, 0, 0, 0, 1, 0]
YAML = """\
image_width: 1280
image_height: 720
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [700, 0, 650, 0, 690, 350, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.36, 0.11, 0.001, 0.0005, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [600, 0, 640, 0, 0, 600, 360, 0, 0, 0, 1, 0]
"""
KITTI = (
    "P0: 1 0 0 0 0 1 0 0 0 0 1 0\nP2: 7.0e+02 0 6.0e+02 4.2e+01 0 7.0e+02 1.8e+02 0 0 0 1 0\nR0_rect: 1 0 0\n"
)
ECHO = yaml.safe_dump(
    {"width": 1280, "height": 720, "distortion_model": "plumb_bob", "d": LENSES["plumb_bob"][1]}
    | {"k": K.ravel().tolist(), "binning_x": 0, "roi": {"x_offset": 0, "do_rectify": False}}
)


def read(tmp_path, text, **options):
    path = tmp_path / "caméra 1.YAML"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Camera.read(path, **options)


@pytest.mark.parametrize("lens", LENSES)
@SEEDED
@given(x=st.floats(-0.9, 0.9), y=st.floats(-0.5, 0.5))
def test_lenses_agree_with_opencv_both_ways(lens, x, y):
    ray = np.array([[x, y, 1]]) / np.linalg.norm([x, y, 1])
    pixel = opencv_pixels(ray, lens)
    assert camera(lens).project(ray) == pytest.approx(pixel, abs=0.01)
    assert camera(lens).rays(pixel) == pytest.approx(ray, abs=1e-4)


def test_a_fisheye_sees_behind_itself():
    wide = camera("equidistant", d=[0, 0, 0, 0], k=[300, 0, 640, 0, 300, 360, 0, 0, 1])
    assert wide.rays(np.array([640 + 300 * 2.0, 360])) == pytest.approx([np.sin(2), 0, np.cos(2)])


def test_pixels_beyond_where_a_lens_model_folds_back_stay_on_their_side():
    rays = camera(d=[-0.5, 0, 0, 0, 0]).rays(np.array([[1280.0, 350], [0, 350]]))
    assert rays[0, 0] > 0.6 and rays[1, 0] < -0.6


def test_binning_and_roi_move_the_intrinsics():
    cut = camera("plumb_bob", binning=(2, 4), roi=(100, 40, 800, 400))
    assert cut.frame_size == (400, 100)
    whole = camera("plumb_bob").rays(np.array([100 + 2 * 30.0, 40 + 4 * 70]))
    assert cut.rays(np.array([30.0, 70])) == pytest.approx(whole)


def test_rectified_frames_use_p_and_no_distortion():
    assert camera("plumb_bob", p=P, rectified=True) == Camera((600, 600), (640, 360), frame_size=FRAME)
    assert is_rectified("/front/image_rect_color/compressed")
    assert not is_rectified("/direct/image_raw")


@pytest.mark.parametrize("names", ["kdp", "KDP"])
def test_messages_of_ros_2_and_ros_1(names):
    info = SimpleNamespace(
        width=1280,
        height=720,
        distortion_model="plumb_bob",
        binning_x=0,
        binning_y=0,
        roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
        **dict(zip(names, (K.ravel(), LENSES["plumb_bob"][1], P), strict=True)),
    )
    assert Camera.from_message(info) == camera("plumb_bob")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"k": [0] * 9}, "not calibrated"),
        ({"k": np.where(K == 650, np.nan, K)}, "NaN"),
        ({"d": [np.inf, 0, 0, 0, 0]}, "NaN"),
        ({"k": [700] * 8}, "8 numbers"),
        ({"k": np.eye(3)}, "cannot be pixels"),
        ({"k": K * [[1], [-1], [1]]}, "cannot be pixels"),
        ({"k": K.T}, "row order"),
        ({"d": [0.1, 0.1]}, "not 2"),
        ({"d": [0.1] * 5, "distortion_model": "equidistant"}, "not 5"),
        ({"d": [0.1] * 4, "distortion_model": "double_sphere"}, "double_sphere"),
        ({"d": [0.1] * 12}, "thin-prism"),
        ({"roi": (1000, 0, 400, 100)}, "does not fit"),
        ({"width": 64, "height": 48}, "principal point"),
        ({"width": -1}, "whole numbers"),
        ({"rectified": True, "p": [0] * 12}, "not calibrated"),
    ],
)
def test_bad_info_is_refused_with_its_reason(changes, reason):
    with pytest.raises(CalibrationError, match=reason):
        camera(**changes)


def test_frames_of_another_size_are_refused():
    with pytest.raises(CalibrationError, match="1280×720.*640×360"):
        camera().check_frame_size(640, 360)
    sizeless = camera(width=0, height=0)
    sizeless.check_frame_size(*FRAME)
    with pytest.raises(CalibrationError, match="outside"):
        sizeless.check_frame_size(640, 360)


@SEEDED
@given(d=st.lists(st.floats(), max_size=9), model=st.sampled_from(["plumb_bob", "equidistant", ""]))
def test_any_coefficients_give_unit_rays_or_a_reason(d, model):
    try:
        rays = camera(d=d, distortion_model=model).rays(np.array([[0.0, 0], [900, 400]]))
    except CalibrationError as error:
        assert str(error)
    else:
        assert np.linalg.norm(rays, axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        "\ufeff" + YAML.replace("\n", "\r\n\r\n"),
        YAML.replace("  ", "\t"),
        YAML.replace(": ", ":\xa0"),
        YAML.replace("0.001,", "1e-3,").replace("1280", '"1280"').replace("plumb_bob", "Plumb_Bob"),
        YAML.replace("front", "caméra").encode("cp1252"),
        "%YAML:1.0\n---\n" + YAML.replace("_matrix:", "_matrix: !!opencv-matrix"),
        f"{ECHO}---\n{ECHO}---\n",
    ],
)
def test_yaml_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == camera("plumb_bob")


@pytest.mark.parametrize(
    "text",
    [
        KITTI,
        "\ufeff" + KITTI.split("\n", 1)[1].replace("\n", "  \r\n\r\n"),
        KITTI.replace(" ", "\t"),
        KITTI.replace("P2:", "P2"),
        KITTI.replace("P2", "P_rect_02"),
    ],
)
def test_kitti_files_as_people_save_them(tmp_path, text):
    found = read(tmp_path, text)
    assert (found.focal, found.centre, found.lens.bends) == ((700, 700), (600, 180), False)
    assert found.origin == pytest.approx((-0.06, 0, 0))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "neither"),
        ("a: [", "line 1"),
        (YAML.encode("utf-16"), "UTF-8"),
        (YAML.replace("700,", "700,5,"), "10 numbers"),
        (YAML.replace("690", "six"), "six"),
        (YAML.replace("distortion_coefficients", "distortion"), "no distortion_coefficients"),
        (YAML + "---\n" + YAML.replace("690", "500"), "several"),
        (YAML + YAML.replace("690", "500"), "twice"),
        (KITTI + KITTI.replace("1.8e", "1.9e"), "2 different"),
        (KITTI.replace("7.0e", "7,0e"), "7,0e"),
        pytest.param("#" * 2**21, "too large", id="large"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, text, reason):
    with pytest.raises(CalibrationError, match=f"caméra 1.YAML: .*{reason}"):
        read(tmp_path, text)


def test_a_missing_file_is_an_error_of_ours(tmp_path):
    with pytest.raises(CalibrationError, match="No such file"):
        Camera.read(tmp_path / "absent.yaml")


def test_real_files(shared_data):
    usb = shared_data / "camera_info/usb_cam_camera_info.yaml"
    assert Camera.read(usb).focal == (438.783367, 437.302876)
    assert Camera.read(usb, rectified=True).focal == (393.6538, 393.6538)
    assert Camera.read(shared_data / "kitti_tracking/calib/0004.txt").centre == (609.5593, 172.854)
