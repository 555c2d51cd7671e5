"""COCO's JSON for object detection."""

import json
import mmap
from pathlib import Path
from typing import Any

from exnet_ros.datasets.labelled import LabelledFrame
from exnet_ros.datasets.layout import key
from exnet_ros.datasets.objects import Labelled, as_shown, make_frame
from exnet_ros.datasets.pictures import Pictures
from exnet_ros.datasets.text import numbers, read_text
from exnet_ros.errors import DatasetError

_SECTIONS = ("images", "annotations", "categories")
_OTHER_TASKS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


def is_coco(path: Path) -> bool:
    """Judged without parsing, so that a damaged file is reported and not passed over."""
    if key(path.name).startswith(_OTHER_TASKS) or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def has(name: str) -> bool:
            return data.find(f'"{name}"'.encode()) >= 0

        return (
            has("file_name")
            and has("categories")
            and not has("segments_info")
            and (has("bbox") or not has("caption"))
        )


def read_coco(label_file: Path, pictures: Pictures) -> list[LabelledFrame]:
    try:
        document = json.loads(read_text(label_file))
    except json.JSONDecodeError as error:
        raise DatasetError(f"{label_file}, line {error.lineno}, column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise DatasetError(f"{label_file} is nested too deeply to be COCO JSON") from None
    images, annotations, categories = (_section(document, name, label_file) for name in _SECTIONS)
    names = {number: _field(item, "name", place) for number, (place, item) in _by_id(categories).items()}
    entries = _by_id(images)
    listed: dict[str, list[Labelled]] = {number: [] for number in entries}
    for place, item in annotations:
        image_id, category_id = _field(item, "image_id", place), _field(item, "category_id", place)
        if image_id not in listed or category_id not in names:
            unknown = f"image_id {image_id}" if image_id not in listed else f"category_id {category_id}"
            raise DatasetError(f"{place}: {unknown} is not defined")
        listed[image_id].append(_object(item, names[category_id], place))
    frames = []
    for number, (place, item) in entries.items():
        image = pictures.find(label_file, place, _field(item, "file_name", place))
        size = numbers([item.get("width") or 0, item.get("height") or 0], place)
        frames.append(make_frame(image, as_shown(image, listed[number], size, place)))
    return frames


def _section(document: Any, name: str, path: Path) -> list[tuple[str, dict]]:
    """(place, entry) pairs. The JSON is often one line, so an entry is named by its position."""
    entries = document.get(name) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise DatasetError(f'{path} is not COCO JSON for detection: it has no list of "{name}"')
    return [(f"{path}, {name}[{index}]", entry) for index, entry in enumerate(entries)]


def _by_id(entries: list[tuple[str, dict]]) -> dict[str, tuple[str, dict]]:
    found: dict[str, tuple[str, dict]] = {}
    for place, item in entries:
        if found.setdefault(_field(item, "id", place), (place, item))[1] != item:
            raise DatasetError(f"{place}: the id {item['id']} is used twice")
    return found


def _field(item: dict, name: str, place: str) -> str:
    """As text, because exporters disagree on whether an id is a number."""
    value = item.get(name)
    if not isinstance(value, str | int | float):
        raise DatasetError(f'{place}: "{name}" is missing')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _object(item: dict, name: str, place: str) -> Labelled:
    match item.get("bbox") or None, item.get("segmentation"):
        case [_, _, _, _] as bbox, _:
            left, top, width, height = numbers(bbox, place)
            box = [left, top, left + width, top + height]
        case None, [[_, _, *_], *_] as outlines if all(isinstance(outline, list) for outline in outlines):
            points = numbers([value for outline in outlines for value in outline], place)
            box = [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]
        case _:
            raise DatasetError(f'{place}: "bbox" must be [left, top, width, height]')
    is_crowd = item.get("iscrowd") in (1, "1")
    return Labelled(place, name, box, role="dont_care" if is_crowd else "object")
