"""A calibrated camera: which ray each pixel of a frame sees."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exnet_ros.errors import CalibrationError
from exnet_ros.scene.calibration_files import read_calibration
from exnet_ros.scene.lens import Lens

# In pixels. Below it lie placeholders such as an identity matrix, and focal lengths in millimetres.
FOCAL_RANGE = (20.0, 1e6)


def is_rectified(image_topic: str) -> bool:
    """Whether a topic's name says that its pictures are rectified, as `image_rect_color` does."""
    words = image_topic.lower().replace("/", "_").split("_")
    return not {"rect", "rectified", "undistorted"}.isdisjoint(words)


@dataclass(frozen=True)
class Camera:
    """Intrinsics in the pixels of the frames as they arrive, after any cropping and binning."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    lens: Lens = Lens()
    frame_size: tuple[int, int] | None = None  # width, height; None where the calibration gives none
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)  # the lens, in the frame that positions are given in

    @classmethod
    def from_info(
        cls,
        *,
        width: int = 0,
        height: int = 0,
        k: ArrayLike = (),
        d: ArrayLike = (),
        distortion_model: str = "plumb_bob",
        p: ArrayLike = (),
        binning: tuple[int, int] = (0, 0),
        roi: tuple[int, int, int, int] = (0, 0, 0, 0),
        rectified: bool = False,
    ) -> "Camera":
        """From CameraInfo's fields. `roi` is (x_offset, y_offset, width, height).

        Raw frames are described by `k` and `d`, and `rectified` ones by `p`.
        """
        if rectified:
            matrix, lens = _intrinsics("P", p, columns=4), Lens()
        else:
            matrix = _intrinsics("K", k, columns=3)
            lens = Lens.from_coefficients(distortion_model, tuple(_numbers("D", d).tolist()))
        size, steps, window = (
            _counts("size", (width, height)),
            _counts("binning", binning),
            _counts("ROI", roi),
        )
        steps = np.maximum(steps, 1)
        offset, shown = window[:2], np.where(window[2:] > 0, window[2:], size - window[:2])
        if size.all() and ((offset + shown > size).any() or (shown < steps).any()):
            raise CalibrationError(f"ROI {roi} with binning {binning} does not fit {width}×{height}")
        if size.all() and not ((matrix[:2, 2] > -size) & (matrix[:2, 2] < 2 * size)).all():
            raise CalibrationError(f"the principal point {matrix[:2, 2]} is far outside {width}×{height}")
        return cls(
            focal=tuple((matrix.diagonal()[:2] / steps).tolist()),
            centre=tuple(((matrix[:2, 2] - offset) / steps).tolist()),
            lens=lens,
            frame_size=tuple((shown // steps).tolist()) if (shown > 0).all() else None,
        )

    @classmethod
    def from_message(cls, info: Any, rectified: bool = False) -> "Camera":
        """From anything shaped like a sensor_msgs/CameraInfo, of ROS 2 or ROS 1."""
        k, d, p = (info.k, info.d, info.p) if hasattr(info, "k") else (info.K, info.D, info.P)
        return cls.from_info(
            width=info.width,
            height=info.height,
            k=k,
            d=d,
            distortion_model=info.distortion_model,
            p=p,
            binning=(info.binning_x, info.binning_y),
            roi=(info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height),
            rectified=rectified,
        )

    @classmethod
    def read(cls, path: str | Path, rectified: bool = False) -> "Camera":
        """From a camera_info YAML file, or from the left colour camera (P2) of a KITTI calibration file."""
        try:
            fields, is_kitti = read_calibration(Path(path))
            camera = cls.from_info(**fields, rectified=rectified or is_kitti)
        except CalibrationError as error:
            raise CalibrationError(f"{path}: {error}") from None
        if not is_kitti:
            return camera
        # KITTI's labels are in the frame that P2 projects from, 6 cm beside this camera.
        p = _numbers("P2", fields["p"]).reshape(3, 4)
        return replace(camera, origin=tuple(np.linalg.solve(p[:, :3], -p[:, 3]).tolist()))

    def check_frame_size(self, width: int, height: int) -> None:
        """Refuse frames of another size: a cropped frame and a scaled one need different intrinsics."""
        if self.frame_size is None:
            if not (0 < self.centre[0] < width and 0 < self.centre[1] < height):
                raise CalibrationError(
                    f"the calibration's principal point ({self.centre[0]:.0f}, {self.centre[1]:.0f}) "
                    f"lies outside the {width}×{height} frame"
                )
        elif self.frame_size != (width, height):
            raise CalibrationError(
                f"the calibration is for {self.frame_size[0]}×{self.frame_size[1]} frames, "
                f"but the frame is {width}×{height}"
            )

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """…×2 pixels to …×3 unit rays in the optical frame."""
        return self.lens.rays((pixels - self.centre) / self.focal)

    def project(self, rays: np.ndarray) -> np.ndarray:
        """…×3 rays from the lens, of any length, to …×2 pixels."""
        return self.lens.project(rays) * self.focal + self.centre


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        numbers = np.asarray(values, float).ravel()
    except (TypeError, ValueError, OverflowError) as error:
        raise CalibrationError(f"{name} is not a list of numbers: {error}") from None
    if not np.isfinite(numbers).all():
        raise CalibrationError(f"{name} holds NaN, infinity or an empty value")
    return numbers


def _counts(name: str, values: ArrayLike) -> np.ndarray:
    numbers = _numbers(name, values)
    if (numbers < 0).any() or (numbers >= 2**32).any() or (numbers % 1).any():
        raise CalibrationError(f"the {name} must be whole numbers from 0 up, not {numbers}")
    return numbers.astype(np.int64)


def _intrinsics(name: str, values: ArrayLike, columns: int) -> np.ndarray:
    numbers = _numbers(name, values)
    if len(numbers) != 3 * columns:
        raise CalibrationError(f"{name} has {len(numbers)} numbers, not {3 * columns}")
    matrix = numbers.reshape(3, columns)[:, :3]
    if matrix[0, 0] == 0:
        raise CalibrationError(f"the camera is not calibrated: {name}[0] is 0")
    if not all(FOCAL_RANGE[0] <= focal <= FOCAL_RANGE[1] for focal in matrix.diagonal()[:2]):
        raise CalibrationError(f"{name} has focal lengths {matrix.diagonal()[:2]}, which cannot be pixels")
    # Some drivers leave the last element 0, and nothing here depends on it.
    if matrix[1, 0] or matrix[2, :2].any() or matrix[2, 2] not in (0, 1):
        raise CalibrationError(f"{name} is not a camera matrix in row order: its last row is {matrix[2]}")
    return matrix
