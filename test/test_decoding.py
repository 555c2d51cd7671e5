"""Image messages to BGR. Needs no ROS."""

import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from image_fields import image_fields
from PIL import Image

from exnet_ros.errors import FrameError
from exnet_ros.ros.decoding import ENCODINGS, decode_compressed, decode_image

B, G, R = 40, 120, 200
Y, U, V = 132, 81, 169  # the same colour in BT.601's limited range
HEIGHT, WIDTH = 6, 8


def samples_of(encoding):
    """Rows of 8-bit samples that show one colour, laid out as sensor_msgs defines the encoding."""
    name = encoding.removesuffix("16").removesuffix("8")
    level = {"b": B, "g": G, "r": R, "a": 255}
    if name.startswith("bayer_"):
        return np.tile(np.reshape([level[letter] for letter in name[-4:]], (2, 2)), (HEIGHT // 2, WIDTH // 2))
    if name in ("nv12", "nv21"):
        colour = np.tile([U, V] if name == "nv12" else [V, U], (HEIGHT // 2, WIDTH // 2))
        return np.vstack([np.full((HEIGHT, WIDTH), Y), colour])
    if name in ("yuv422", "uyvy", "yuv422_yuy2", "yuyv"):
        return np.tile([U, Y, V, Y] if name in ("yuv422", "uyvy") else [Y, U, Y, V], (HEIGHT, WIDTH // 2))
    letters = {"mono": "g", "8UC1": "g", "8UC3": "bgr", "8UC4": "bgra"}.get(name, name)
    return np.tile([level[letter] for letter in letters], (HEIGHT, WIDTH))


def message(encoding="bgr8", padding=0, big=False, samples=None, **changes):
    samples = samples_of(encoding) if samples is None else samples
    # The low byte differs from the high one, so that a wrong byte order shows.
    rows = (samples * 256 + 128).astype(">u2" if big else "<u2") if "16" in encoding else samples.astype("u1")
    rows = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=255)
    fields = {"encoding": encoding, "width": WIDTH, "height": HEIGHT, "step": rows.shape[1]}
    return SimpleNamespace(**fields | {"is_bigendian": big, "data": rows.tobytes()} | changes)


def compressed(pixels, text="png", suffix=".png"):
    return SimpleNamespace(format=text, data=cv2.imencode(suffix, pixels)[1].ravel())


@pytest.mark.parametrize(("padding", "big"), [(0, False), (3, False), (3, True)])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_its_colour(encoding, padding, big):
    bgr = decode_image(message(encoding, padding, big))
    is_grey = encoding in ("mono8", "mono16", "8UC1")
    assert bgr.shape == (HEIGHT, WIDTH, 3) and bgr.dtype == np.uint8
    assert np.abs(bgr - np.array([G, G, G] if is_grey else [B, G, R])).max() <= 2


def test_pixels_stay_where_they_are():
    bgr = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3))
    np.testing.assert_array_equal(decode_image(message(padding=5, samples=bgr.reshape(HEIGHT, -1))), bgr)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (message(step=23), "step is 23"),
        (message(step=25), "data has 144 bytes"),
        (message(data=b""), "data has 0 bytes"),
        (message(width=0), "empty"),
        (message(width=8001, height=8000), "64 megapixels"),
        (message("nv12", height=5), "odd side"),
        (message("16UC1", samples=np.zeros((HEIGHT, WIDTH))), "unknown encoding '16UC1'"),
    ],
)
def test_a_bad_frame_names_its_cause(bad, cause):
    with pytest.raises(FrameError, match=cause):
        decode_image(bad)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(image_fields())
def test_any_fields_give_a_picture_or_a_frame_error(fields):
    try:
        bgr = decode_image(SimpleNamespace(**fields))
    except FrameError:
        return
    assert bgr.shape == (fields["height"], fields["width"], 3) and bgr.dtype == np.uint8


@pytest.mark.parametrize(
    ("text", "suffix", "stored"),
    [
        ("jpeg", ".jpg", "bgr8"),
        ("jpg", ".jpg", "bgr8"),
        ("png", ".png", "bgra8"),
        ("rgb8; jpeg compressed bgr8", ".jpg", "bgr8"),
        ("rgb8; png compressed rgb8", ".png", "rgb8"),
        ("bayer_grbg8; png compressed ", ".png", "bayer_grbg8"),
    ],
)
def test_compressed_frames_come_out_as_bgr(text, suffix, stored):
    pixels = samples_of(stored).astype(np.uint8).reshape(HEIGHT, WIDTH, -1)
    assert np.abs(decode_compressed(compressed(pixels, text, suffix)) - np.array([B, G, R])).max() <= 3


def test_an_exif_turn_is_not_applied():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.new("RGB", (WIDTH, HEIGHT)).save(file, "JPEG", exif=exif)
    assert decode_compressed(SimpleNamespace(format="jpeg", data=file.getvalue())).shape == (HEIGHT, WIDTH, 3)


def test_bad_compressed_frames_name_their_cause():
    whole = compressed(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8), "jpeg", ".jpg").data
    huge = io.BytesIO()
    Image.new("1", (8001, 8000)).save(huge, "PNG")
    for text, data, cause in [
        ("jpeg", whole[: len(whole) // 2], "cut short"),
        ("h264", b"\0\0\0\1" * 9, "'h264'.*not a readable picture"),
        ("jpeg", b"", "0 bytes"),
        ("png", huge.getvalue(), "64 megapixels"),
        ("16UC1; compressedDepth png", whole, "depth map"),
    ]:
        with pytest.raises(FrameError, match=cause):
            decode_compressed(SimpleNamespace(format=text, data=data))
