"""What every source of frames yields."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exnet_ros.errors import FrameError
from exnet_ros.scene import Camera

DEFAULT_RATE = 10.0  # frames a second, where a source does not say

# Told of each frame that cannot be read, where the frames after it still can.
OnBadFrame = Callable[[FrameError], None]


def stop_reading(error: FrameError) -> None:
    raise error


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a recording."""

    bgr: np.ndarray  # H×W×3 uint8
    source: Path  # the picture, video or bag
    name: str  # unique in its recording, and fit to be a file's stem
    index: int  # from 0, counted for each topic
    stamp_ns: int  # the header's stamp in a bag, else the time since the first frame
    rate: float = DEFAULT_RATE
    # The rest is known only in a bag.
    topic: str = ""
    camera_name: str = ""  # such as "front/left", where several topics are read
    frame_id: str = ""
    recorded_ns: int | None = None  # when the recorder received it
    camera: Camera | None = None
    camera_fault: str = ""  # why the CameraInfo beside the topic cannot be used

    @property
    def stamp(self) -> float:
        """In seconds."""
        seconds, nanoseconds = divmod(self.stamp_ns, 10**9)
        return seconds + nanoseconds * 1e-9

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.bgr.shape[1], self.bgr.shape[0]
