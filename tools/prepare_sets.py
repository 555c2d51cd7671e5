"""Rewrite BDD100K and VOC2007 with this project's classes, in KITTI's layout.

python tools/prepare_sets.py bdd YOLO_EXPORT OUT
python tools/prepare_sets.py voc VOC2007 OUT
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from exnet_ros.datasets import LabelledFrame, LabelledSet, match_classes, read_set
from exnet_ros.sources.images import picture_shape, read_image

ROAD_USERS = ("car", "truck", "pedestrian", "cyclist")
BDD_SIZE = (1280, 720)
VOC_SPELLING = {"bike": "bicycle", "motor": "motorbike"}
# The test of `exnet teach` needs classes that the features have never seen.
HELD_OUT = {"horse", "cow", "train"}

Prepared = tuple[dict[str, list[str]], tuple[str, ...]]  # the stems of each split, and the complete classes


def write_labels(out: Path, stem: str, frame: LabelledFrame) -> None:
    sides = [" ".join(f"{side:.2f}" for side in box) for box in frame.boxes]
    lines = [
        f"{VOC_SPELLING.get(name, name)} 0 0 -10 {box} -1 -1 -1 -1000 -1000 -1000 -10\n"
        for name, box in zip(frame.labels, sides, strict=True)
    ]
    (out / f"training/label_2/{stem}.txt").write_text("".join(lines))


def prepare_bdd(source: Path, out: Path) -> Prepared:
    frames = tuple(
        replace(frame, boxes=frame.boxes / (picture_shape(frame.image)[0] * 2) * (BDD_SIZE * 2))
        for split in ("test", "train", "val")
        for frame in read_set(source, split).frames
    )
    labelled = LabelledSet("bdd", frames, ())
    labelled = match_classes(replace(labelled, complete_classes=labelled.classes), ROAD_USERS)
    splits: dict[str, list[str]] = {"train": [], "val": []}
    for frame in labelled.frames:
        stem = frame.image.name[:17]
        write_labels(out, stem, frame)
        restored = cv2.resize(read_image(frame.image), BDD_SIZE)
        cv2.imwrite(str(out / f"training/image_2/{stem}.jpg"), restored, [cv2.IMWRITE_JPEG_QUALITY, 90])
        # The export's own split puts frames of one ride on both sides. The name's prefix is the ride.
        splits["val" if stem[7] == "0" else "train"].append(stem)
    return splits, labelled.complete_classes


def prepare_voc(source: Path, out: Path) -> Prepared:
    labelled = read_set(source, "trainval")
    frames = tuple(
        replace(frame, boxes=frame.boxes - np.array([1, 1, 0, 0]))  # VOC counts pixels from 1
        for frame in labelled.frames
        if HELD_OUT.isdisjoint(frame.labels)
    )
    labelled = replace(labelled, frames=frames)
    labelled = match_classes(replace(labelled, complete_classes=labelled.classes), ROAD_USERS)
    for frame in labelled.frames:
        write_labels(out, frame.image.stem, frame)
        (out / "training/image_2" / frame.image.name).symlink_to(frame.image.resolve())
    return {"train": [frame.image.stem for frame in frames]}, labelled.complete_classes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["bdd", "voc"])
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    for folder in ("training/image_2", "training/label_2", "ImageSets"):
        (args.out / folder).mkdir(parents=True)
    splits, complete = (prepare_bdd if args.kind == "bdd" else prepare_voc)(args.source, args.out)
    for split, stems in splits.items():
        (args.out / f"ImageSets/{split}.txt").write_text("\n".join(sorted(stems)) + "\n")
    names = sorted(VOC_SPELLING.get(name, name) for name in complete)
    (args.out / "complete_classes.txt").write_text("\n".join(names) + "\n")


if __name__ == "__main__":
    main()
