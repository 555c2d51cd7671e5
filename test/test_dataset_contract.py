"""What holds for every format and layout of labelled data."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_making import HEIGHT, LAYOUTS, NAMES, OBJECTS, WIDTH, picture

from exnet_ros.datasets import read_set
from exnet_ros.errors import DatasetError


@pytest.fixture(params=LAYOUTS, scope="module")
def layout(request):
    return request.param


@pytest.fixture
def root(layout, tmp_path):
    layout(tmp_path / "my set", OBJECTS, "")
    return tmp_path / "my set"


def objects_of(labelled):
    return {
        frame.image.stem: list(
            zip(frame.labels.tolist(), map(tuple, frame.boxes.round(6).tolist()), strict=True)
        )
        for frame in labelled.frames
    }


def texts(root):
    return [file for file in root.rglob("*.*") if file.suffix not in (".jpg", ".png")]


def test_a_set_without_splits_is_read_whole(root):
    for split in ("train", "val"):
        labelled = read_set(root, split)
        assert objects_of(labelled) == OBJECTS
        assert (labelled.name, labelled.split, labelled.complete_classes) == (
            "my set",
            "",
            tuple(sorted(NAMES)),
        )
    for frame in labelled.frames:
        assert frame.image.suffix == ".jpg" and frame.image.parent.name != "image_3"
        assert frame.sizes.shape == frame.locations.shape == (len(frame.boxes), 3)
        assert np.isnan(np.c_[frame.alphas, frame.sizes, frame.locations]).all() and not frame.neutral.any()


def test_each_split_gives_only_its_frames(layout, tmp_path):
    splits = {"train": OBJECTS, "val": {"d": OBJECTS["b"], "e": OBJECTS["a"]}}
    for split, frames in splits.items():
        layout(tmp_path / "set", frames, split)
    for split, frames in splits.items():
        labelled = read_set(tmp_path / "set", split)
        assert (objects_of(labelled), labelled.split) == (frames, split)


def test_training_frames_are_never_taken_for_val(layout, tmp_path):
    layout(tmp_path / "set", OBJECTS, "train")
    with pytest.raises(DatasetError, match="val"):
        read_set(tmp_path / "set", "val")


@pytest.mark.parametrize(
    "resave",
    [
        pytest.param(lambda text: "\ufeff" + text.replace("\n", "\r\n"), id="bom and crlf"),
        pytest.param(lambda text: "\n" + text.replace("\n", " \n\n"), id="blank lines"),
        pytest.param(lambda text: text.replace("car", "CAR").replace("person", "Person"), id="letter case"),
    ],
)
def test_how_the_text_was_saved_changes_nothing(root, resave):
    for file in texts(root):
        file.write_bytes(resave(file.read_text()).encode())
    assert objects_of(read_set(root, "val")) == OBJECTS


def test_upper_case_suffixes_and_macos_litter_change_nothing(root):
    for file in list(root.rglob("*.*")):
        file.rename(file.with_suffix(file.suffix.upper()))
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\xff")
    assert objects_of(read_set(root, "val")) == OBJECTS


def test_names_may_have_accents_spaces_and_dots(layout, tmp_path):
    layout(tmp_path / "set", {"café 1.5": OBJECTS["a"]}, "val")
    for file in list(tmp_path.rglob("*.jpg")):
        file.rename(file.with_name(unicodedata.normalize("NFD", file.name)))  # as macOS stores it
    assert list(objects_of(read_set(tmp_path / "set", "val")).values()) == [OBJECTS["a"]]


def test_boxes_are_in_the_picture_as_it_is_shown(root):
    for file in root.rglob("*.jpg"):
        picture(file, orientation=6)
    assert objects_of(read_set(root, "val")) == OBJECTS


def test_a_bad_number_is_named_with_its_file_and_place(root):
    holders = ("a", "instances_2017", "_annotations.coco")
    file = next(file for file in texts(root) if file.stem in holders and file.parent.name != "calib")
    text = file.read_text()
    start = text.rindex("100" if "100" in text else "0.5")  # the traffic light's left side, or its centre
    file.write_text(text[:start] + "1,0x" + text[start + 3 :])
    with pytest.raises(DatasetError, match=rf"{file.name}, line {text.count(chr(10), 0, start) + 1}\b"):
        read_set(root, "val")


sides = st.tuples(
    st.integers(0, WIDTH - 50), st.integers(0, HEIGHT - 50), st.integers(2, 50), st.integers(2, 50)
)
boxes = sides.map(lambda side: (side[0], side[1], side[0] + side[2], side[1] + side[3]))


@settings(max_examples=8, derandomize=True, deadline=None)
@given(objects=st.lists(st.tuples(st.sampled_from(NAMES), boxes), min_size=1, max_size=5))
def test_any_boxes_come_back(layout, tmp_path_factory, objects):
    layout(root := tmp_path_factory.mktemp("any") / "set", {"a": objects}, "")
    assert objects_of(read_set(root, "val")) == {"a": objects}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(which=st.integers(0, 99), where=st.floats(0, 1), length=st.integers(0, 9), junk=st.binary(max_size=4))
def test_damage_gives_sound_frames_or_a_dataset_error(layout, tmp_path_factory, which, where, length, junk):
    layout(root := tmp_path_factory.mktemp("damage") / "set", OBJECTS, "val")
    file = sorted(texts(root))[which % len(texts(root))]
    data = file.read_bytes()
    start = int(where * len(data))
    file.write_bytes(data[:start] + junk + data[start + length :])
    try:
        frames = read_set(root, "val").frames
    except DatasetError as error:
        assert str(root) in str(error)
    else:
        assert all((frame.boxes[:, 2:] > frame.boxes[:, :2]).all() for frame in frames)
