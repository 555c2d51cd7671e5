"""One camera's view of the world, frame after frame."""

from functools import cached_property
from typing import TYPE_CHECKING

from exnet_ros.detections import Detections
from exnet_ros.scene.camera import Camera
from exnet_ros.scene.heading import orient
from exnet_ros.scene.mount import Mount
from exnet_ros.scene.position import locate

if TYPE_CHECKING:
    from exnet_ros.scene.tracking import Tracker


class Scene:
    """Adds positions, track ids, orientations and covariances to one camera's detections.

    `camera`, `tracking` and `mount` may be changed between frames. One thread at a time may use it.
    """

    def __init__(
        self, camera: Camera | None = None, tracking: bool = True, mount: Mount | None = None
    ) -> None:
        self.camera, self.tracking, self.mount = camera, tracking, mount or Mount()
        self._frame_size = (0, 0)
        if tracking:
            self.reset()  # pays for SciPy's import now, and not in the first frame

    def update(self, found: Detections, stamp: float, frame_size: tuple[int, int]) -> Detections:
        """The same rows, completed. `stamp` is the frame's time in seconds, `frame_size` (width, height).

        Raises CalibrationError, and changes nothing, if the camera was calibrated for another size.
        """
        if self.camera is not None:
            self.camera.check_frame_size(*frame_size)
            found = locate(found, self.camera, self.mount, frame_size)
        if self.tracking:
            if frame_size != self._frame_size:
                self.reset()
            self._frame_size = frame_size
            found = self._tracker.update(found, stamp)
        return orient(found, self.camera, self.mount)

    def reset(self) -> None:
        """Forget every track, as at a cut in a recording. Their ids are not used again."""
        self._tracker.reset()

    @cached_property
    def _tracker(self) -> "Tracker":
        from exnet_ros.scene.tracking import Tracker

        return Tracker()
