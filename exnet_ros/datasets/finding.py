"""Telling from a path alone which kind of labels it holds."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from exnet_ros.datasets.coco import is_coco, read_coco
from exnet_ros.datasets.kitti import is_kitti_line, read_kitti
from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet
from exnet_ros.datasets.layout import child, files_under, in_split, key
from exnet_ros.datasets.objects import class_name
from exnet_ros.datasets.pictures import Pictures
from exnet_ros.datasets.text import lines_of, read_text
from exnet_ros.datasets.uiuc import is_uiuc, read_uiuc
from exnet_ros.datasets.voc import is_voc, read_voc
from exnet_ros.datasets.yolo import is_yolo_line, read_configured, read_yolo
from exnet_ros.datasets.yolo_config import is_config
from exnet_ros.errors import DatasetError, FrameError

_Read = tuple[list[LabelledFrame], str]  # the frames, and the name of their split


def read_set(path: str | Path, split: str) -> LabelledSet:
    """One split, such as "train" or "val", of a set in any known format; all of it if it has none.

    `path` is the set's folder, the folder of its labels, a label file or a data.yaml.
    """
    path = Path(path).absolute()
    path = path.resolve() if ".." in path.parts else path
    if not path.exists():
        raise DatasetError(f"{path} does not exist")
    root = path if path.is_dir() else path.parent
    try:
        if is_uiuc(root):
            return read_uiuc(root, split)
        frames, name = _read(path, root, split)
    except FrameError as error:
        raise DatasetError(str(error)) from None
    if not frames:
        raise DatasetError(f"{path} has no {name or 'labelled'} frames")
    image, count = Counter(frame.image for frame in frames).most_common(1)[0]
    if count > 1:
        raise DatasetError(
            f"{path} labels {image} {count} times: give the folder or file of one set of labels"
        )
    drives = _drives(root)
    frames = [replace(frame, drive=drives.get(frame.image.stem, "")) for frame in frames]
    labelled = LabelledSet(root.name, tuple(frames), (), name)
    listing = child(root, "complete_classes.txt")
    complete = tuple(class_name(line) for _, line in lines_of(listing)) if listing else labelled.classes
    return replace(labelled, complete_classes=complete)


def _read(path: Path, root: Path, split: str) -> _Read:
    configs = [file for file in (sorted(root.iterdir()) if path.is_dir() else [path]) if is_config(file)]
    configs = [file for file in configs if key(file.stem) == "data"] or configs
    if len(configs) > 1:
        raise DatasetError(f"{root} has {configs[0].name} and {configs[1].name}: give the path of one")
    if configs and (configured := read_configured(configs[0], split)):
        return configured
    files = files_under(root)
    pictures = Pictures(root, files)
    is_one_file = path.is_file() and not configs
    kinds = _label_files([path] if is_one_file else files, pictures)
    if is_one_file and key(path.suffix) == ".json":
        kinds = {"COCO": [path]}
    if not kinds:
        raise DatasetError(f"{path} holds no KITTI, VOC XML, COCO JSON or YOLO labels")
    chosen, refusals = {}, []
    for kind, labels in kinds.items():
        try:
            chosen[kind] = (
                (labels, "") if is_one_file else in_split(labels, root, split, by_name=kind == "COCO")
            )
        except DatasetError as error:
            refusals.append(error)
    # Labels with splits are the set. Others beside them are leftovers or exports.
    with_splits = {kind: choice for kind, choice in chosen.items() if choice[1]}
    if refusals and not with_splits:
        raise refusals[0]
    readings = {
        kind: (_frames(kind, labels, pictures), name)
        for kind, (labels, name) in (with_splits or chosen).items()
    }
    first, *others = readings.values()
    if not all(_agree(first[0], other[0]) for other in others):
        listed = " and ".join(f"{kind} ({kinds[kind][0]})" for kind in readings)
        raise DatasetError(f"{path} holds labels that differ, as {listed}: keep or give the path of one kind")
    return first


def _frames(kind: str, labels: list[Path], pictures: Pictures) -> list[LabelledFrame]:
    if kind == "YOLO":
        return read_yolo(labels, pictures)
    read = {"KITTI": read_kitti, "VOC": read_voc, "COCO": read_coco}[kind]
    return [frame for file in labels for frame in read(file, pictures)]


def _label_files(files: Sequence[Path], pictures: Pictures) -> dict[str, list[Path]]:
    """The label files of each kind that is present."""
    by_suffix: dict[str, list[Path]] = {".txt": [], ".xml": [], ".json": []}
    for file in files:
        by_suffix.get(key(file.suffix), []).append(file)
    if official := [file for file in by_suffix[".txt"] if key(file.parent.name) == "label_2"]:
        return {"KITTI": official}
    kinds = {
        "VOC": [file for file in by_suffix[".xml"] if is_voc(file) or _is_broken_xml(file, pictures)],
        "COCO": list(filter(is_coco, by_suffix[".json"])),
    }
    folders: dict[Path, list[Path]] = {}
    for file in by_suffix[".txt"]:
        folders.setdefault(file.parent, []).append(file)
    for texts in folders.values():
        if kind := next(filter(None, map(_text_kind, texts)), ""):
            own = [file for file in texts if pictures.named(file.stem) or _text_kind(file)]
            kinds.setdefault(kind, []).extend(own)
    if not any(kinds.values()):  # every file is empty or malformed, and a reader can say what is wrong
        own = [file for file in by_suffix[".txt"] if pictures.named(file.stem)]
        starts = "".join(line[0] for file in own[:100] for _, line in lines_of(file))
        kinds["KITTI" if starts[:1].isalpha() else "YOLO"] = own
    return {kind: found for kind, found in kinds.items() if found}


def _is_broken_xml(file: Path, pictures: Pictures) -> bool:
    return file.stat().st_size < len("<annotation>") and bool(pictures.named(file.stem))


def _text_kind(file: Path) -> str:
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        lines = [line.split() for line in text.read(4096).splitlines() if not line.startswith("#")]
    words = next(filter(None, lines), [""])
    is_calibration = words[0].endswith(":")
    return "KITTI" if is_kitti_line(words) and not is_calibration else "YOLO" if is_yolo_line(words) else ""


def _agree(first: list[LabelledFrame], second: list[LabelledFrame]) -> bool:
    """Whether two readings have the same objects, to the pixel that exports lose in rounding."""
    ours, theirs = (
        {frame.image: frame for frame in frames if len(frame.boxes)} for frames in (first, second)
    )
    if ours.keys() != theirs.keys():
        return False
    for image, frame in ours.items():
        other = theirs[image]
        is_near = np.abs(frame.boxes[:, None] - other.boxes).max(axis=2) < 1.5
        is_same = is_near & (frame.labels[:, None] == other.labels)
        if not (is_same.any(axis=0).all() and is_same.any(axis=1).all()):
            return False
    return True


def _drives(root: Path) -> dict[str, str]:
    """Frame stem to recording, from drives.csv."""
    path = child(root, "drives.csv")
    if path is None:
        return {}
    table = csv.DictReader(read_text(path).strip().splitlines(), restval="", skipinitialspace=True)
    table.fieldnames = [class_name(name) for name in table.fieldnames or ()]
    if not {"id", "drive"} <= set(table.fieldnames):
        raise DatasetError(f'{path}, line 1: needs the columns "id" and "drive", separated by commas')
    return {row["id"].strip(): row["drive"].strip() for row in table}
