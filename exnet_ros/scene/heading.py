"""From the observation angle, which is relative to the viewing ray, to an orientation."""

from dataclasses import replace

import numpy as np

from exnet_ros.boxes import centres, wrap_angle
from exnet_ros.detections import Detections
from exnet_ros.scene.camera import Camera
from exnet_ros.scene.mount import Mount
from exnet_ros.scene.unknowns import UNKNOWN_VARIANCE, known_or

HEADING_FLOOR = np.radians(4)  # the error that is left when every exemplar agrees
UNSTATED_SPREAD = np.radians(15)
TILT = np.radians(5)  # objects are taken to stand upright; roads slope by about this much


def axis_variances(found: Detections) -> np.ndarray:
    """N variances of the direction of each object's long axis, whichever end is the front, in rad²."""
    return HEADING_FLOOR**2 + known_or(found.alpha_spreads, UNSTATED_SPREAD) ** 2


def body_axes(yaws: np.ndarray) -> np.ndarray:
    """KITTI's rotation_y to N×3×3, whose columns are forward, left and up in the level frame."""
    axes = np.zeros((len(yaws), 3, 3))
    axes[:, 0, 0] = axes[:, 2, 1] = np.cos(yaws)
    axes[:, 0, 1] = np.sin(yaws)
    axes[:, 2, 0] = -axes[:, 0, 1]
    axes[:, 1, 2] = -1
    return axes


def orient(found: Detections, camera: Camera | None, mount: Mount) -> Detections:
    """Fill in `orientations`, and complete `covariances` so that what is unknown has a variance of 1e6.

    Without a camera the viewing ray is taken to be the optical axis.
    """
    yaws = known_or(found.alphas, 0)
    if camera is not None:
        rays = found.positions - camera.origin
        if np.isnan(rays).any():
            rays = np.where(np.isnan(rays), camera.rays(centres(found.boxes)), rays)
        level = rays @ mount.levelling.T
        yaws = yaws + np.arctan2(level[:, 0], level[:, 2])

    turning = axis_variances(found) + known_or(found.flip_shares, 0) * np.pi**2
    turning[np.isnan(found.alphas)] = UNKNOWN_VARIANCE
    vertical = np.outer(mount.levelling[1], mount.levelling[1])
    covariances = np.zeros((len(found), 6, 6))
    is_placed = np.isfinite(found.positions[:, :1, None])
    covariances[:, :3, :3] = np.where(is_placed, found.covariances[:, :3, :3], UNKNOWN_VARIANCE * np.eye(3))
    covariances[:, 3:, 3:] = turning[:, None, None] * vertical + TILT**2 * (np.eye(3) - vertical)
    return replace(found, orientations=_quaternions(yaws, mount.pitch), covariances=covariances)


def _quaternions(yaws: np.ndarray, pitch: float) -> np.ndarray:
    """A turn of -yaw about the body's z, then one of 90° + pitch about x, as N×4 (x, y, z, w)."""
    cos, sin = np.cos(yaws / 2), np.sin(yaws / 2)
    half_tip = (np.pi / 2 + pitch) / 2
    return np.column_stack([cos, sin, -sin, cos]) * np.repeat([np.sin(half_tip), np.cos(half_tip)], 2)


def kitti_poses(found: Detections) -> tuple[np.ndarray, np.ndarray]:
    """KITTI's N×3 locations (bottom centres) and N rotation_y. NaN where they are unknown."""
    x, y, z, w = found.orientations.T
    up = np.column_stack([2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)])
    rotations = np.arctan2(2 * (y * w - x * z), 1 - 2 * (y * y + z * z))
    is_known = np.isfinite(found.alphas + found.positions[:, 0])
    return found.positions - up * found.sizes[:, 2:] / 2, np.where(is_known, wrap_angle(rotations), np.nan)
