"""Still pictures."""

from pathlib import Path

import cv2
import numpy as np

from exnet_ros.errors import FrameError


def read_image(path: str | Path) -> np.ndarray:
    """The picture at `path` as H×W×3 uint8 BGR."""
    bgr = cv2.imread(str(path))
    if bgr is None:
        raise FrameError(f"{path} is not a readable picture")
    return bgr
