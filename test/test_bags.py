import re
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from bag_making import KINDS, PERIOD_NS, START_NS, camera_bag, cut, numbered, recording, storage_of
from hypothesis import given, settings
from hypothesis import strategies as st

from exnet_ros.errors import FrameError
from exnet_ros.sources import find_recordings, read_frames
from exnet_ros.sources.sqlite_pages import table_rows

COUNT = 60


@pytest.fixture(scope="module", params=KINDS)
def bag(request, tmp_path_factory):
    return camera_bag(tmp_path_factory.mktemp("bag"), map(numbered, range(COUNT)), request.param)


def copied(bag, folder):
    folder.mkdir(exist_ok=True)
    (shutil.copytree if bag.is_dir() else shutil.copy)(bag, folder / bag.name)
    return folder / bag.name


def until_broken(path):
    frames = []
    with pytest.raises(FrameError) as raised:
        for frame in read_frames(path):
            frames.append(frame)
    assert all((frame.bgr == numbered(index)).all() for index, frame in enumerate(frames))
    return frames, str(raised.value)


def test_every_frame_comes_in_order_with_its_header_and_camera(bag, tmp_path):
    frames = list(read_frames(copied(bag, tmp_path / "run #1 100%?")))
    assert [frame.stamp_ns for frame in frames] == [START_NS + index * PERIOD_NS for index in range(COUNT)]
    assert all((frame.bgr == numbered(frame.index)).all() for frame in frames)
    assert {(frame.frame_id, frame.camera.focal) for frame in frames} == {("optical", (720, 720))}
    assert frames[0].rate == pytest.approx(10, abs=0.01)


def test_a_truncated_bag_gives_the_frames_it_has_and_says_where_it_broke(bag, tmp_path):
    path = copied(bag, tmp_path)
    cut(path, 0.6)
    frames, message = until_broken(path)
    assert 0.4 * COUNT <= len(frames) < 0.65 * COUNT  # zstd gives only whole blocks of 128 kB
    assert frames[-1].camera is not None
    assert f"after frame {len(frames) - 1} of /cam/image_raw" in message
    assert f"at byte {storage_of(path).stat().st_size:,}" in message


@settings(max_examples=6, derandomize=True, deadline=None)
@given(share=st.floats(0, 0.97))
def test_a_cut_anywhere_gives_whole_frames_and_then_an_error(bag, tmp_path_factory, share):
    path = copied(bag, tmp_path_factory.mktemp("cut"))
    cut(path, share)
    frames, message = until_broken(path)
    assert len(frames) >= share * COUNT - 16
    assert str(path) in message


@pytest.mark.parametrize("kind", ["ros1", "mcap", "sqlite3"])
def test_a_long_bag_is_not_held_in_memory(tmp_path, kind):
    path = camera_bag(tmp_path, [numbered(0, (320, 240))] * 200, kind)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_frames(path)) == 200
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < storage_of(path).stat().st_size / 3


def test_a_ros1_chunk_that_was_never_closed_is_read(tmp_path):
    path = camera_bag(tmp_path, map(numbered, range(2)), "ros1")
    data = bytearray(path.read_bytes())
    header = data.rindex(b"\x04\0\0\0op=\x05", 0, data.index(b"sensor_msgs/Image"))
    start = header + int.from_bytes(data[header - 4 : header], "little")
    size = int.from_bytes(data[start : start + 4], "little")
    data[start : start + 4] = bytes(4)
    active = tmp_path / "drive.bag.active"
    active.write_bytes(data[: start + 4 + size])
    assert len(until_broken(active)[0]) == 2


def test_a_folder_without_metadata_is_read_file_by_file(tmp_path):
    path = camera_bag(tmp_path, map(numbered, range(3)))
    (path / "metadata.yaml").unlink()
    assert len(list(read_frames(path))) == 3


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), st.text(max_size=9), st.integers(0, 9000))),
    page_size=st.sampled_from([512, 4096, 65536]),
)
def test_the_page_scan_gives_what_sqlite_wrote(tmp_path_factory, rows, page_size):
    rows = [[number, text, np.random.default_rng(size).bytes(size)] for number, text, size in rows]
    path = tmp_path_factory.mktemp("db") / "rows.db3"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"PRAGMA page_size = {page_size}")
        database.execute("CREATE TABLE t (a INTEGER, b TEXT, c BLOB)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
    with path.open("rb") as file:
        assert sorted(table_rows(file)) == list(enumerate(rows, 1))


def test_cameras_are_found_once_each_and_depth_is_left_out(tmp_path):
    with recording(tmp_path / "rig") as recorder:
        recorder.image("/front/image_raw", 0, numbered(1))
        recorder.compressed("/front/image_raw/compressed", 0, numbered(1))
        recorder.compressed("/rear/image_raw/compressed", 0, numbered(2))
        recorder.info("/rear/camera_info", 0, (64, 48), focal=100.0)
        recorder.image("/front/depth/image", 0, numbered(3)[..., :2], encoding="16UC1")
        recorder.image("/exnet/debug_image", 0, numbered(4))
    front, rear = read_frames(tmp_path / "rig")
    assert (front.topic, front.name, front.camera) == ("/front/image_raw", "rig_front_000000", None)
    assert (rear.camera_name, rear.bgr[0, 0, 0], rear.camera.focal) == ("rear", 2, (100, 100))
    assert [frame.bgr[0, 0, 0] for frame in read_frames(tmp_path / "rig", "exnet/debug_image")] == [4]
    with pytest.raises(FrameError, match=re.compile("no pictures on /side.*/rear/camera_info", re.S)):
        list(read_frames(tmp_path / "rig", "/side"))


def test_a_bag_with_no_pictures_lists_its_topics(tmp_path):
    with recording(tmp_path / "words.bag", "ros1") as recorder:
        recorder.write("/chatter", 0, recorder.make("std_msgs/String", data="hello"))
    with pytest.raises(FrameError, match="no pictures. Its topics:\n  /chatter  std_msgs/msg/String  1"):
        list(read_frames(tmp_path / "words.bag"))


def test_a_bad_frame_or_calibration_costs_only_itself(tmp_path):
    with recording(tmp_path / "drive") as recorder:
        recorder.info("/camera_info", 0, (64, 48), focal=0.0)
        recorder.image("/image", 1, numbered(0))
        recorder.image("/image", 2, numbered(1), step=5)
        recorder.info("/camera_info", 3, (64, 48))
        recorder.image("/image", 4, numbered(2))
    errors = []
    first, last = find_recordings([tmp_path / "drive"])[0].frames(on_bad_frame=errors.append)
    assert [str(error).partition(", ")[2][:28] for error in errors] == ["frame 1 of /image: step is 5"]
    assert first.camera is None and "not calibrated" in first.camera_fault
    assert last.index == 2 and last.camera.focal == (720, 720)


@pytest.mark.parametrize("name", ["noise.bag", "noise.mcap", "noise.db3"])
def test_a_file_that_is_no_bag_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(numbered(0).tobytes())
    with pytest.raises(FrameError, match=f"{name} is not a"):
        list(read_frames(tmp_path / name))


def test_bags_from_real_recorders(shared_data):
    frames = list(read_frames(shared_data / "bags"))
    assert [frame.size for frame in frames] == [
        (224, 171),
        (640, 480),
        (640, 480),
        (1280, 960),
        *[(2, 2)] * 3,
    ]
    assert [frame.camera is not None for frame in frames] == [False] * 3 + [True] + [False] * 3
