"""Objects of known pose, and the boxes that OpenCV's own projection gives them."""

import itertools

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from exnet_ros import Detections
from exnet_ros.scene import Camera

FRAME = (1280, 720)
K = np.array([[700.0, 0, 650], [0, 690, 350], [0, 0, 1]])
CAR = (4.0, 1.7, 1.5)
LENSES = {
    "none": ("plumb_bob", [0.0] * 5),
    "plumb_bob": ("plumb_bob", [-0.36, 0.11, 0.001, 0.0005, 0]),
    "rational": ("rational_polynomial", [0.5, -0.1, 0.002, -0.001, 0.01, 0.85, -0.02, 0.01]),
    "equidistant": ("equidistant", [-0.04, 0.01, -0.004, 0.0005]),
}

_CORNERS = np.array(list(itertools.product([-0.5, 0.5], repeat=3)))
_ALONG = np.linspace(0, 1, 41)[:, None]
WIRE_FRAME = np.vstack([a + _ALONG * (b - a) for a, b in itertools.combinations(_CORNERS, 2)])


def camera(lens="none", **changes):
    model, d = LENSES[lens]
    fields = {"width": FRAME[0], "height": FRAME[1], "k": K, "d": d, "distortion_model": model}
    return Camera.from_info(**fields | changes)


def opencv_pixels(points, lens="none"):
    model, d = LENSES[lens]
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    return project(np.array(points, float)[:, None], np.zeros(3), np.zeros(3), K, np.array(d))[0][:, 0]


def body_to_optical(rotation_y, pitch=0.0):
    """At rotation_y = 0 the body's x is the camera's x, and its z the camera's -y."""
    facing_right = Rotation.from_matrix([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    return Rotation.from_euler("x", pitch) * Rotation.from_euler("y", rotation_y) * facing_right


def seen(centre, rotation_y, lens="none", pitch=0.0, size=CAR, label="car", **columns):
    """A perfect detection of an object at `centre` in the level frame, and its centre in the optical one."""
    optical = Rotation.from_euler("x", pitch).apply(np.array(centre, float))
    pixels = opencv_pixels(optical + body_to_optical(rotation_y, pitch).apply(WIRE_FRAME * size), lens)
    pixels = pixels[((pixels >= 0) & (pixels <= FRAME)).all(axis=1)]
    perfect = {
        "boxes": [[*pixels.min(axis=0), *pixels.max(axis=0)]],
        "scores": [0.9],
        "labels": [label],
        "alphas": [rotation_y - np.arctan2(centre[0], centre[2])],
        "alpha_spreads": [0.05],
        "flip_shares": [0.0],
        "sizes": [size],
        "size_spreads": [[0.05] * 3],
    }
    return Detections(**perfect | columns), optical
