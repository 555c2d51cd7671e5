"""Still pictures."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image

from exnet_ros.errors import FrameError
from exnet_ros.frames import check_frame_size

PICTURE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".pgm",
    ".ppm",
    ".pnm",
)
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")  # those that both Pillow and OpenCV read


def is_picture(name: str | Path) -> bool:
    return str(name).lower().endswith(PICTURE_SUFFIXES)


def read_image(path: str | Path) -> np.ndarray:
    """The picture at `path` as H×W×3 uint8 BGR, turned as its EXIF tag says."""
    with _naming(path), Path(path).open("rb") as file:
        _open_header(file)  # a huge file is refused before it is read
        file.seek(0)
        return decode_picture(file.read())


def picture_shape(path: Path) -> tuple[tuple[int, int], int]:
    """The (width, height) that `read_image` would give, and the EXIF orientation, from the header alone."""
    with _naming(path), path.open("rb") as file:
        header = _open_header(file)
        orientation = header.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in header.info else 1
        return (header.size[::-1] if orientation in (5, 6, 7, 8) else header.size), orientation


def decode_picture(data: bytes, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    """A picture file's bytes as an array. The FrameError's message leaves the naming to the caller."""
    header = _open_header(io.BytesIO(data))
    try:
        # Some OpenCV versions paint the missing part of a JPEG grey, and say nothing.
        if data.startswith(b"\xff\xd8") and not data.endswith(b"\xff\xd9"):
            header.load()
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except (OSError, cv2.error):
        pixels = None
    if pixels is None:
        raise FrameError("the picture is damaged or cut short")
    return pixels


def _open_header(file: BinaryIO) -> Image.Image:
    try:
        header = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise FrameError("the picture is over the limit of 64 megapixels") from None
    except (OSError, ValueError):
        raise FrameError("not a readable picture (JPEG, PNG, BMP, WebP, TIFF or PNM)") from None
    check_frame_size(*header.size)
    return header


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (FrameError, OSError) as error:
        raise FrameError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
