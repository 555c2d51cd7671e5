"""Video files, in and out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from exnet_ros.errors import FrameError, SettingError
from exnet_ros.files import atomic_path
from exnet_ros.frames import check_frame_size
from exnet_ros.sources.frame import DEFAULT_RATE, Frame

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}  # in every build of OpenCV
VIDEO_SUFFIXES = (
    *CODECS,
    ".m4v",
    ".webm",
    ".mpg",
    ".mpeg",
    ".ts",
    ".mts",
    ".wmv",
    ".h264",
    ".h265",
    ".mjpeg",
)
_COUNTED = (".mp4", ".mov", ".m4v", ".avi")  # these list their frames; the others only give a duration
_MAX_HIDDEN = 300  # a clip cut without re-encoding keeps unshown frames, back to a key frame


def video_frames(path: Path) -> Iterator[Frame]:
    """Every frame. A video that is cut short gives those that it has, and then a FrameError."""
    with _opened(path) as capture:
        check_frame_size(
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        )
        rate, promised = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        rate = rate if 0 < rate <= 1000 else DEFAULT_RATE
        count, seconds = 0, -1 / rate
        while (bgr := capture.read()[1]) is not None:
            stated = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            seconds = stated if stated > seconds else seconds + 1 / rate
            yield Frame(bgr, path, f"{path.stem}_{count:06d}", count, round(seconds * 1e9), rate)
            count += 1
    if not count:
        raise FrameError(f"{path} has no frame that can be decoded")
    # A duration is that of the longest stream, which may be the sound.
    slack = 0.5 if path.suffix.lower() in _COUNTED else rate
    is_short = max(count, seconds * rate + 1) < promised - slack
    if is_short and not promised <= _count_packets(path) <= count + _MAX_HIDDEN:
        raise FrameError(
            f"{path} is damaged or cut short: it broke "
            f"at {seconds:.2f} s, after {count} of {promised:.0f} frames"
        )


def _count_packets(path: Path) -> int:
    """The frames that the file holds, shown or not, counted without decoding them."""
    try:
        with _opened(path) as capture:
            capture.set(cv2.CAP_PROP_FORMAT, -1)
            return sum(1 for _ in iter(capture.grab, False))
    except FrameError:
        return 0


@contextmanager
def write_video(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a BGR frame. Later frames are scaled to the size of the first."""
    if path.suffix.lower() not in CODECS:
        raise SettingError(f"cannot write the video {path}: its name must end in {', '.join(CODECS)}")
    writer, size, count = cv2.VideoWriter(), (0, 0), 0

    def add(bgr: np.ndarray) -> None:
        nonlocal size, count
        # The codecs store colour for 2×2 pixels, and would drop an odd row or column.
        even = cv2.copyMakeBorder(bgr, 0, bgr.shape[0] % 2, 0, bgr.shape[1] % 2, cv2.BORDER_REPLICATE)
        if not count:
            size = even.shape[1], even.shape[0]
            codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
            if not writer.open(str(partial.absolute()), cv2.CAP_FFMPEG, codec, round(rate, 2), size):
                raise OSError(f"cannot start the {size[0]}×{size[1]} video {path.name}")
        writer.write(cv2.resize(even, size))
        count += 1

    with atomic_path(path) as partial:
        try:
            yield add
        finally:
            writer.release()
        # OpenCV does not report a failed write, so read the file back.
        if _count_packets(partial) < count:
            raise OSError(f"the video {path.name} was not written whole: is the disk full?")


@contextmanager
def _opened(path: Path) -> Iterator[cv2.VideoCapture]:
    # FFmpeg would take the start of a relative name, up to a colon, for a protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened():
            raise FrameError(f"{path} is not a readable video: it may be cut short, without its index")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # a phone's video, upright in every OpenCV version
        yield capture
    finally:
        capture.release()
