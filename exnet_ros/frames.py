"""What counts as a frame."""

import numpy as np

from exnet_ros.errors import FrameError

MAX_PIXELS = 64_000_000


def check_frame_size(width: int, height: int) -> None:
    """Refuse a frame by its stated size, so that callers can do so before decoding it."""
    if width < 1 or height < 1:
        raise FrameError(f"a frame of {width}×{height} pixels is empty")
    if width * height > MAX_PIXELS:
        raise FrameError(f"a frame of {width}×{height} pixels is over the limit of 64 megapixels")


def check_frame(bgr: object) -> None:
    """Refuse anything but an H×W×3 uint8 array of a size within the limit."""
    if not isinstance(bgr, np.ndarray):
        hint = " (cv2.imread gives None for a file that it cannot read)" if bgr is None else ""
        raise FrameError(f"a frame is an H×W×3 uint8 array, not {type(bgr).__name__}{hint}")
    if bgr.ndim != 3 or bgr.shape[2] != 3 or bgr.dtype != np.uint8:
        raise FrameError(f"a frame is an H×W×3 uint8 array, not {bgr.dtype} of shape {bgr.shape}")
    check_frame_size(bgr.shape[1], bgr.shape[0])
