"""Which calibration applies to a frame."""

from typing import Any

from exnet_ros.errors import CalibrationError
from exnet_ros.scene import Camera


class Calibration:
    """The latest CameraInfo of one camera. Drivers repeat it with every frame, so only a change is parsed."""

    def __init__(self) -> None:
        self.info: Any = None  # set by the executor, read by the worker
        self.fault = ""  # why the last frame had no calibration, if one was offered
        self._parsed: tuple[tuple, Camera] | None = None

    def camera(self, size: tuple[int, int], from_file: Camera | None, rectified: bool) -> Camera | None:
        """The camera that took a frame of this (width, height), or None."""
        try:
            camera = from_file or self._from_topic(rectified)
            if camera is not None:
                camera.check_frame_size(*size)
        except CalibrationError as error:
            self.fault = str(error)
            return None
        self.fault = ""
        return camera

    def _from_topic(self, rectified: bool) -> Camera | None:
        info = self.info
        if info is None or info.k[0] == 0:  # how drivers say "not calibrated"
            return None
        shape = info.width, info.height, info.binning_x, info.binning_y, info.roi
        content = rectified, shape, info.distortion_model, bytes(info.d), bytes(info.k), bytes(info.p)
        if self._parsed is None or self._parsed[0] != content:
            self._parsed = content, Camera.from_message(info, rectified)
        return self._parsed[1]
