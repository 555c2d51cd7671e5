import struct
import zlib

import cv2
import numpy as np
import pytest
from bag_making import numbered
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from exnet_ros.errors import FrameError, SettingError
from exnet_ros.files import atomic_path, natural_key
from exnet_ros.sources import find_recordings, read_frames
from exnet_ros.sources.images import picture_shape, read_image
from exnet_ros.sources.video import write_video


def save(path, index=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), numbered(index))[1].tobytes())
    return path


def video(path, count=20):
    with write_video(path, 20) as add:
        for index in range(count):
            add(numbered(index, (65, 49)) // 4 + 9 * index)
    return path


def test_a_folder_comes_in_natural_order_without_litter(tmp_path):
    for name in ("é 10.PNG", "é 9.png", "É 1.png", "._é 9.png", "__MACOSX/a.png"):
        save(tmp_path / name)
    (tmp_path / "notes.txt").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [(frame.name, frame.stamp) for frame in read_frames(tmp_path)] == [
        ("É 1", 0),
        ("é 9", 0.1),
        ("é 10", 0.2),
    ]


@settings(derandomize=True)
@given(st.lists(st.integers(0, 10**6)))
def test_natural_order_is_that_of_numbers_and_of_times(numbers):
    for name in (lambda n: f"frame{n}.png", lambda n: f"{1.7e9 + n / 1000}.png"):
        assert sorted(map(name, numbers), key=natural_key) == [name(n) for n in sorted(numbers)]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_read_as_it_is_shown(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(numbered(0)).save(path := tmp_path / "turned.jpg", exif=exif, subsampling=0)
    with Image.open(path) as stored:
        shown = ImageOps.exif_transpose(stored)
    assert np.abs(read_image(path)[..., ::-1] - np.asarray(shown, int)).mean() < 2
    assert picture_shape(path) == (shown.size, orientation)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".webp", ".tif"])
@pytest.mark.parametrize("share", [0, 0.7])
def test_a_truncated_picture_is_named(tmp_path, suffix, share):
    path = save(tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(FrameError, match=f"cut{suffix}: .*(cut short|not a readable picture)"):
        read_image(path)


def test_bytes_after_the_end_of_a_jpeg_are_harmless(tmp_path):
    whole = read_image(path := save(tmp_path / "padded.jpg"))
    path.write_bytes(path.read_bytes() + bytes(99))
    assert (read_image(path) == whole).all()


@pytest.mark.parametrize("side", [8001, 60000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    data = bytearray(save(tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    with pytest.raises(FrameError, match="huge.png: .*64 megapixels"):
        read_image(tmp_path / "huge.png")


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv"])
def test_a_video_comes_back_with_its_frames_and_rate(tmp_path, suffix):
    frames = list(read_frames(video(tmp_path / f"clip{suffix}")))
    assert [frame.stamp for frame in frames] == pytest.approx(np.arange(20) / 20)
    assert [frame.bgr.mean() for frame in frames] == pytest.approx(31 + 9 * np.arange(20), abs=4)
    assert frames[0].size == (66, 50)


@pytest.mark.parametrize(
    ("suffix", "least", "cause"), [(".avi", 5, "of 20 frames"), (".mp4", 0, "its index")]
)
def test_a_truncated_video_gives_what_it_has_and_an_error(tmp_path, suffix, least, cause):
    path, frames = video(tmp_path / f"clip{suffix}"), []
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.7)])
    with pytest.raises(FrameError, match=f"clip{suffix} .*{cause}"):
        for frame in read_frames(path):
            frames.append(frame)
    assert least <= len(frames) < 20


def test_recordings_and_frames_of_one_name_are_kept_apart(tmp_path):
    for name in ("a/run.bag", "b/run.bag", "b/run.mp4", "b/other.mcap"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    pictures = [save(tmp_path / name) for name in ("a/0.png", "a/0.jpg", "b/0.png")]
    found = find_recordings([*sorted(tmp_path.glob("*/[ro]*")), *pictures])
    assert [each.name for each in found] == ["a/run.bag", "other", "b/run.bag", "b/run.mp4", "a", "b"]
    assert [frame.name for frame in found[4].frames()] == ["0.png", "0.jpg"]


def test_inputs_with_no_frames_are_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    for name, cause in (("gone.png", "does not exist"), ("notes.txt", "not named like"), ("", "holds no")):
        with pytest.raises(FrameError, match=cause):
            find_recordings([tmp_path / name])


def test_an_interrupted_write_leaves_the_earlier_file_alone(tmp_path):
    (final := tmp_path / "result").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_path(final) as partial:
        partial.write_text("ha")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(SettingError, match="not a regular file"), atomic_path(tmp_path):
        pass
