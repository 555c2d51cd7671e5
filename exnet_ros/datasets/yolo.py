"""YOLO's text labels, as boxes or polygons, with or without a data.yaml."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from exnet_ros.datasets.labelled import LabelledFrame
from exnet_ros.datasets.layout import child, choose_split, files_under, key, split_of
from exnet_ros.datasets.objects import Labelled, make_frame
from exnet_ros.datasets.pictures import Pictures
from exnet_ros.datasets.text import is_number, lines_of, numbers
from exnet_ros.datasets.yolo_config import config_near, line_of, load_config, locate
from exnet_ros.errors import DatasetError
from exnet_ros.sources.images import is_picture, picture_shape

_MARGIN = 0.5  # of the picture; a box may hang over its edge, but a number beyond this is in pixels


def is_yolo_line(words: Sequence[str]) -> bool:
    return len(words) >= 5 and all(map(is_number, words))


def read_yolo(label_files: Sequence[Path], pictures: Pictures) -> list[LabelledFrame]:
    """Label files that no data.yaml lists."""
    config_for = cache(config_near)
    pairs = [(pictures.find(file, str(file), file.stem), file) for file in label_files]
    frames = [_frame(image, file, config_for(file.parent)) for image, file in pairs]
    # In the images/ and labels/ layout, YOLO takes a picture with no label file to hold no object.
    for picture_folder, label_folder in sorted({(image.parent, file.parent) for image, file in pairs}):
        if _mirror(picture_folder) == label_folder:
            labelled = _label_files(picture_folder)
            images = [file for file in files_under(picture_folder) if file.parent == picture_folder]
            frames += [
                make_frame(file, []) for file in images if is_picture(file) and key(file.stem) not in labelled
            ]
    return frames


def _mirror(picture_folder: Path) -> Path | None:
    """The folder whose path has "labels" in place of the last "images"."""
    for folder in (picture_folder, *picture_folder.parents):
        if key(folder.name) == "images":
            return child(folder.parent, "labels", *picture_folder.relative_to(folder).parts)
    return None


def read_configured(config_file: Path, wanted: str) -> tuple[list[LabelledFrame], str] | None:
    """The frames of a data.yaml's split, and its name. None if the file names no split."""
    config = load_config(config_file)
    entries = {split_of([name]): value for name, value in config.items() if split_of([name]) and value}
    if not entries:
        return None
    split = choose_split(entries, wanted, config_file)
    images: list[Path] = []
    for entry in entries[split] if isinstance(entries[split], list) else [entries[split]]:
        place = f"{config_file}, line {line_of(config_file, str(entry))}"
        path = locate(str(entry), str(config.get("path", "")), config_file.parent, place)
        if path.is_dir():
            images += filter(is_picture, files_under(path))
        else:
            images += [
                locate(line, str(path.parent), config_file.parent, where) for where, line in lines_of(path)
            ]
    labels_in = cache(_label_files)
    pairs = {image: labels_in(image.parent).get(key(image.stem)) for image in images}
    if not any(pairs.values()):
        raise DatasetError(
            f"{config_file}: no picture of {split} has a label file, beside it or under labels/"
        )
    frames = [_frame(image, file, config) if file else make_frame(image, []) for image, file in pairs.items()]
    return frames, "" if entries.get("train") == entries.get("val") and split != "test" else split


def _label_files(picture_folder: Path) -> dict[str, Path]:
    apart = _mirror(picture_folder)
    files = [*picture_folder.iterdir(), *(apart.iterdir() if apart else ())]
    return {key(file.stem): file for file in files if key(file.suffix) == ".txt"}


def _frame(image: Path, label_file: Path, config: dict[str, Any]) -> LabelledFrame:
    (width, height), _ = picture_shape(image)
    listed = []
    for place, line in lines_of(label_file):
        kind, *values = numbers(line.split(), place)
        if "kpt_shape" in config:
            values = values[:4]
        if len(values) == 4:
            x, y, across, down = values
            box = [x - across / 2, y - down / 2, x + across / 2, y + down / 2]
        elif len(values) >= 6 and len(values) % 2 == 0:
            box = [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]
        else:
            raise DatasetError(
                f"{place}: a YOLO line has a class, then 4 numbers or a polygon, not {len(values)}"
            )
        if min(box) < -_MARGIN or max(box) > 1 + _MARGIN:
            raise DatasetError(f"{place}: YOLO's numbers are fractions of the picture, from 0 to 1")
        pixels = [side * scale for side, scale in zip(box, (width, height) * 2, strict=True)]
        listed.append(Labelled(place, _name(kind, config, place), pixels))
    return make_frame(image, listed)


def _name(kind: float, config: dict[str, Any], place: str) -> str:
    if kind < 0 or not kind.is_integer():
        raise DatasetError(f"{place}: the class {kind:g} is not a whole number from 0 up")
    if not config:
        return f"class_{kind:.0f}"
    if f"{kind:.0f}" not in config["names"]:
        raise DatasetError(f"{place}: {config['names_from']} has no name for class {kind:.0f}")
    return config["names"][f"{kind:.0f}"]
