"""UIUC Cars: crops in TrainImages/, and two test sets with a list of corners each."""

import re
from pathlib import Path

from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet
from exnet_ros.datasets.layout import child, files_under, key
from exnet_ros.datasets.objects import Labelled, make_frame
from exnet_ros.datasets.text import lines_of, numbers
from exnet_ros.errors import DatasetError
from exnet_ros.sources.images import is_picture, picture_shape

SINGLE_SCALE_WIDTH, HEIGHT_OVER_WIDTH = 100.0, 0.4
SINGLE_SCALE, MULTI_SCALE = "single-scale", "multi-scale"
_TESTS = {
    SINGLE_SCALE: ("TestImages", "trueLocations.txt"),
    MULTI_SCALE: ("TestImages_Scale", "trueLocations_Scale.txt"),
}
_LINE = re.compile(r"([0-9]{1,9})\s*:((?:\s*\([^()]*\))*)")


def is_uiuc(root: Path) -> bool:
    crops = child(root, "TrainImages")
    has_crops = crops and crops.is_dir() and any(re.match(r"pos-\d", key(f.name)) for f in crops.iterdir())
    return bool(has_crops or any(child(root, listing) for _, listing in _TESTS.values()))


def read_uiuc(root: Path, split: str) -> LabelledSet:
    """The split "train", "single-scale" or "multi-scale". "val" and "test" mean the single-scale set."""
    split = SINGLE_SCALE if split in ("val", "test") else split
    if split != "train" and split not in _TESTS:
        raise DatasetError(f"{root} has no {split} split, only train, {', '.join(_TESTS)}")
    frames = _crops(root) if split == "train" else _scenes(root, split)
    if not frames:
        raise DatasetError(f"{root} has no {split} frames")
    return LabelledSet(root.name, tuple(frames), ("car",), split)


def _needed(root: Path, name: str) -> Path:
    if (path := child(root, name)) is None:
        raise DatasetError(f"{root} has no {name}")
    return path


def _crops(root: Path) -> list[LabelledFrame]:
    frames = []
    for image in sorted(filter(is_picture, files_under(_needed(root, "TrainImages")))):
        if not key(image.name).startswith(("pos", "neg")):
            raise DatasetError(f"{image}: a crop's name starts with pos for a car, or neg for background")
        cars = [Labelled(str(image), "car", (0, 0, *picture_shape(image)[0]))]
        frames.append(make_frame(image, cars if key(image.name).startswith("pos") else []))
    return frames


def _scenes(root: Path, split: str) -> list[LabelledFrame]:
    folder, listing = (_needed(root, name) for name in _TESTS[split])
    images = {key(image.stem): image for image in files_under(folder) if is_picture(image)}
    frames = []
    for place, line in lines_of(listing):
        if not (match := _LINE.fullmatch(line)):
            raise DatasetError(f"{place}: expected a line such as `3: (33,18) (35,118)`")
        if (image := images.pop(name := f"test-{int(match[1])}", None)) is None:
            raise DatasetError(f"{place}: {name} is listed twice, or is not in {folder}")
        cars = re.findall(r"\((.*?)\)", match[2])
        frames.append(make_frame(image, [_car(text, place, split) for text in cars]))
    if images:
        raise DatasetError(f"{listing} has no line for {min(images.values())}")
    return frames


def _car(text: str, place: str, split: str) -> Labelled:
    names = ["row", "column", "width"][: 2 + (split == MULTI_SCALE)]
    if len(values := numbers(text.split(","), place)) != len(names):
        raise DatasetError(f"{place}: a car of the {split} set is ({','.join(names)}), not ({text:.40})")
    top, left, width = [*values, SINGLE_SCALE_WIDTH][:3]
    return Labelled(place, "car", (left, top, left + width, top + HEIGHT_OVER_WIDTH * width))
