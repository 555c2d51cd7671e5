"""ROS's distortion models, between rays and the normalised picture plane (pixels with K taken off)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from exnet_ros.errors import CalibrationError

FISHEYE_MODELS = ("equidistant", "fisheye")
# Drivers mix these two names up, and OpenCV orders the coefficients of both in the same way.
PINHOLE_MODELS = ("plumb_bob", "rational_polynomial")
TANGENTIAL_ROUNDS = 4


@dataclass(frozen=True)
class Lens:
    """A lens. The default one has no distortion."""

    fisheye: bool = False
    radial: tuple[float, ...] = ()  # k1, k2, ... in the numerator
    divisor: tuple[float, ...] = ()  # k4, k5, k6 of the rational model
    tangential: tuple[float, ...] = ()  # p1, p2

    @classmethod
    def from_coefficients(cls, model: str, d: tuple[float, ...]) -> "Lens":
        """Read CameraInfo's `distortion_model` and `d`."""
        model = model.strip().lower()
        if model in FISHEYE_MODELS:
            if any(d[4:]) or 0 < len(d) < 4:
                raise CalibrationError(f"the {model} model takes 4 distortion coefficients, not {len(d)}")
            return cls(fisheye=True, radial=d[:4])
        if not any(d):
            return cls()
        if model not in PINHOLE_MODELS:
            raise CalibrationError(
                f"distortion model {model!r} is not plumb_bob, rational_polynomial or equidistant"
            )
        if len(d) not in (4, 5, 8, 12, 14):
            raise CalibrationError(f"the {model} model takes 4, 5 or 8 distortion coefficients, not {len(d)}")
        if any(d[8:]):
            raise CalibrationError("thin-prism and tilt coefficients (beyond the eighth) are not supported")
        return cls(radial=d[:2] + d[4:5], divisor=d[5:8], tangential=d[2:4] if any(d[2:4]) else ())

    @property
    def bends(self) -> bool:
        """Whether straight lines come out curved."""
        return self.fisheye or bool(self.radial)

    def project(self, rays: np.ndarray) -> np.ndarray:
        """…×3 rays in the optical frame to …×2 points. Rays beyond the lens's field land on its rim."""
        angles, radii = self._profile
        off_axis = np.hypot(rays[..., 0], rays[..., 1])
        angle = np.minimum(np.arctan2(off_axis, rays[..., 2]), angles[-1])
        bearing = rays[..., :2] / np.maximum(off_axis, 1e-12)[..., None]
        points = bearing * np.interp(angle, angles, radii)[..., None]
        return points + self._decentring(bearing * np.tan(angle)[..., None]) if self.tangential else points

    def rays(self, points: np.ndarray) -> np.ndarray:
        """…×2 points to …×3 unit rays."""
        if not self.bends:
            rays = np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)
            return rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        rays = self._radial_rays(points)
        for _ in range(TANGENTIAL_ROUNDS if self.tangential else 0):
            rays = self._radial_rays(points - self._decentring(rays[..., :2] / rays[..., 2:]))
        return rays

    def _radial_rays(self, points: np.ndarray) -> np.ndarray:
        angles, radii = self._profile
        radius = np.maximum(np.hypot(points[..., :1], points[..., 1:]), 1e-12)
        angle = np.interp(radius, radii, angles)
        return np.concatenate([points * (np.sin(angle) / radius), np.cos(angle)], axis=-1)

    def _decentring(self, ideal: np.ndarray) -> np.ndarray:
        swapped = np.array(self.tangential[::-1])
        return 2 * ideal * (ideal @ swapped)[..., None] + (ideal**2).sum(-1, keepdims=True) * swapped

    @cached_property
    def _profile(self) -> tuple[np.ndarray, np.ndarray]:
        """Angles off the axis, and their radii in the picture, as far as the radius keeps growing.

        A table inverts strong distortion where OpenCV's iteration diverges, and sees past 90°.
        """
        angles = np.linspace(0, np.radians(135 if self.fisheye else 85), 4096)
        ideal = angles if self.fisheye else np.tan(angles)
        with np.errstate(all="ignore"):
            radii = ideal * polyval(ideal**2, (1, *self.radial)) / polyval(ideal**2, (1, *self.divisor))
            growing = np.logical_and.accumulate(np.append(True, np.diff(radii) > 0) & np.isfinite(radii))
        return angles[growing], radii[growing]
