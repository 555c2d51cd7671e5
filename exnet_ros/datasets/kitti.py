"""KITTI's object labels."""

import csv
from pathlib import Path

import numpy as np

from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet

NEUTRAL_ALIASES = {"van": "car", "person_sitting": "pedestrian"}
OTHER_OBJECTS = ["tram", "misc"]


def read_kitti(root: Path, split: str) -> LabelledSet:
    """Read the frames that `ImageSets/<split>.txt` lists."""
    drives = {}
    if (root / "drives.csv").exists():
        with (root / "drives.csv").open() as table:
            drives = {row["id"]: row["drive"] for row in csv.DictReader(table)}
    images = {path.stem: path for path in (root / "training/image_2").iterdir()}
    frames = tuple(
        _read_frame(images[stem], root / f"training/label_2/{stem}.txt", drives.get(stem, ""))
        for stem in (root / f"ImageSets/{split}.txt").read_text().split()
    )
    listed = root / "complete_classes.txt"
    found = LabelledSet(root.name, frames, ()).classes
    return LabelledSet(root.name, frames, tuple(listed.read_text().split()) if listed.exists() else found)


def _read_frame(image: Path, label_file: Path, drive: str) -> LabelledFrame:
    rows = [line.split() for line in label_file.read_text().splitlines()]
    names = np.array([row[0].lower() for row in rows], str)
    numbers = np.array([row[1:15] for row in rows], float).reshape(-1, 14)
    is_object = ~np.isin(names, ["dontcare", *OTHER_OBJECTS])
    objects = numbers[is_object]
    return LabelledFrame(
        image=image,
        boxes=objects[:, 3:7],
        labels=np.array([NEUTRAL_ALIASES.get(name, name) for name in names[is_object]], str),
        alphas=np.where(objects[:, 2] == -10, np.nan, objects[:, 2]),
        sizes=np.where(objects[:, 7:8] > 0, objects[:, [9, 8, 7]], np.nan),
        locations=np.where(objects[:, 10:11] == -1000, np.nan, objects[:, 10:13]),
        occlusion=objects[:, 1].astype(int),
        truncation=objects[:, 0],
        neutral=np.isin(names[is_object], list(NEUTRAL_ALIASES)),
        dont_care=numbers[names == "dontcare", 3:7],
        other_objects=numbers[np.isin(names, OTHER_OBJECTS), 3:7],
        drive=drive,
    )
