"""Image messages to BGR arrays, with cv_bridge's meaning for each encoding.

Messages are duck-typed, so rclpy's and rosbags' both work.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from exnet_ros.errors import FrameError
from exnet_ros.frames import check_frame_size
from exnet_ros.sources.images import decode_picture


class _Layout(NamedTuple):
    channels: int
    to_bgr: int | None  # a cv2.cvtColor code
    sample_bytes: int = 1
    block: tuple[int, int] = (1, 1)  # the columns and rows that share one colour sample


_BOTH_DEPTHS = {
    "bgr": _Layout(3, None),
    "rgb": _Layout(3, cv2.COLOR_RGB2BGR),
    "bgra": _Layout(4, cv2.COLOR_BGRA2BGR),
    "rgba": _Layout(4, cv2.COLOR_RGBA2BGR),
    "mono": _Layout(1, cv2.COLOR_GRAY2BGR),
    # ROS names a mosaic by its first row, OpenCV by the middle of its second.
    "bayer_rggb": _Layout(1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": _Layout(1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": _Layout(1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": _Layout(1, cv2.COLOR_BayerGB2BGR),
}
ENCODINGS = {
    **{f"{name}8": layout for name, layout in _BOTH_DEPTHS.items()},
    **{f"{name}16": layout._replace(sample_bytes=2) for name, layout in _BOTH_DEPTHS.items()},
    **dict.fromkeys(["yuv422", "uyvy"], _Layout(2, cv2.COLOR_YUV2BGR_UYVY, block=(2, 1))),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], _Layout(2, cv2.COLOR_YUV2BGR_YUY2, block=(2, 1))),
    "nv12": _Layout(1, cv2.COLOR_YUV2BGR_NV12, block=(2, 2)),
    "nv21": _Layout(1, cv2.COLOR_YUV2BGR_NV21, block=(2, 2)),
    # What cv2_to_imgmsg calls an OpenCV picture when it is given no encoding.
    "8UC1": _BOTH_DEPTHS["mono"],
    "8UC3": _BOTH_DEPTHS["bgr"],
    "8UC4": _BOTH_DEPTHS["bgra"],
}


def decode_image(msg: Any) -> np.ndarray:
    """A sensor_msgs/Image as H×W×3 uint8 BGR, which may share the message's memory."""
    encoding, width, height, step = msg.encoding, int(msg.width), int(msg.height), int(msg.step)
    layout = ENCODINGS.get(encoding)
    if layout is None:
        raise FrameError(f"unknown encoding {encoding[:40]!r}; supported: {', '.join(ENCODINGS)}")
    name = f"{width}×{height} {encoding} frame"
    check_frame_size(width, height)
    if width % layout.block[0] or height % layout.block[1]:
        raise FrameError(f"a {name} has an odd side, which that encoding cannot hold")

    row_bytes = width * layout.channels * layout.sample_bytes
    if step < row_bytes:
        raise FrameError(f"step is {step}, but a row of a {name} takes {row_bytes} bytes")
    rows = height * 3 // 2 if layout.block[1] == 2 else height  # NV12's colour plane follows the picture
    data = np.frombuffer(msg.data, np.uint8)
    if data.size != rows * step:
        raise FrameError(f"data has {data.size} bytes, but a {name} with step {step} takes {rows * step}")

    pixels: np.ndarray = np.ascontiguousarray(data.reshape(rows, step)[:, :row_bytes])
    if layout.sample_bytes == 2:
        samples = pixels.view(">u2" if msg.is_bigendian else "<u2").astype(np.uint16, copy=False)
        pixels = cv2.convertScaleAbs(samples, alpha=255 / 65535)
    pixels = pixels.reshape(rows, width, layout.channels)
    return pixels if layout.to_bgr is None else cv2.cvtColor(pixels, layout.to_bgr)


def decode_compressed(msg: Any) -> np.ndarray:
    """A sensor_msgs/CompressedImage as H×W×3 uint8 BGR."""
    if "compressedDepth" in msg.format:
        raise FrameError(f"format {msg.format[:60]!r} is a depth map, not a picture")
    try:
        # A calibration describes the sensor's rows and columns, so an EXIF turn is not applied.
        bgr = decode_picture(bytes(msg.data), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    except FrameError as error:
        raise FrameError(f"{len(msg.data)} bytes of format {msg.format[:60]!r}: {error}") from None

    source, _, codec = msg.format.partition(";")
    if source.startswith("bayer_") and source in ENCODINGS and "compressed bgr" not in codec:
        return cv2.cvtColor(bgr[..., 0], ENCODINGS[source].to_bgr or 0)
    return cv2.cvtColor(bgr, cv2.COLOR_RGB2BGR) if "compressed rgb" in codec else bgr
