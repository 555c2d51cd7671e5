"""Rewrite BDD100K and VOC2007 with this project's classes, in KITTI's layout.

python tools/prepare_sets.py bdd YOLO_EXPORT OUT
python tools/prepare_sets.py voc VOC2007 OUT
"""

import argparse
import xml.etree.ElementTree as ET
from pathlib import Path

import cv2
import numpy as np

from exnet_ros.boxes import centres, coverage

BDD_SIZE = (1280, 720)
BDD_NAMES = ["bicycle", "truck", "car", "motorbike", "pedestrian", "rider", "truck"]
VOC_ALIASES = {"bus": "truck", "person": "pedestrian"}
# The test of `exnet teach` needs classes that the features have never seen.
HELD_OUT = {"horse", "cow", "train"}
TWO_WHEELERS = ("bicycle", "motorbike")

Objects = list[tuple[str, np.ndarray]]


def join_riders(objects: Objects, rider: str) -> Objects:
    """Box each `rider` that sits over a two-wheeler together with it, as a cyclist."""
    joined, ridden = [], set()
    for name, box in objects:
        mounts = {
            index: float(coverage(box[None], mount[None])[0, 0])
            for index, (kind, mount) in enumerate(objects)
            if name == rider and kind in TWO_WHEELERS and sits_on(box, mount)
        }
        if mounts:
            best = max(mounts, key=mounts.__getitem__)
            ridden.add(best)
            mount = objects[best][1]
            joined.append(("cyclist", np.r_[np.minimum(box, mount)[:2], np.maximum(box, mount)[2:]]))
        else:
            joined.append(("cyclist" if name == "rider" else name, box))
    return [item for index, item in enumerate(joined) if index not in ridden]


def sits_on(person: np.ndarray, mount: np.ndarray) -> bool:
    x, y = centres(person[None])[0]
    above = y < centres(mount[None])[0, 1] and person[3] < mount[3] + 0.1 * (mount[3] - mount[1])
    return bool(mount[0] < x < mount[2] and above and coverage(person[None], mount[None]) > 0.2)


def write_labels(out: Path, stem: str, objects: Objects) -> None:
    lines = [
        f"{name} 0 0 -10 {' '.join(f'{side:.2f}' for side in box)} -1 -1 -1 -1000 -1000 -1000 -10\n"
        for name, box in objects
    ]
    (out / f"training/label_2/{stem}.txt").write_text("".join(lines))


def prepare_bdd(source: Path, out: Path) -> tuple[dict[str, list[str]], set[str]]:
    splits: dict[str, list[str]] = {"train": [], "val": []}
    for image in sorted(source.glob("*/images/*.jpg")):
        stem = image.name[:17]
        objects = []
        for line in (image.parents[1] / f"labels/{image.stem}.txt").read_text().splitlines():
            kind, *numbers = line.split()
            corners = np.array(numbers, float).reshape(-1, 2) * BDD_SIZE
            objects.append((BDD_NAMES[int(kind)], np.r_[corners.min(0), corners.max(0)]))
        write_labels(out, stem, join_riders(objects, "rider"))
        restored = cv2.resize(cv2.imread(str(image)), BDD_SIZE)
        cv2.imwrite(str(out / f"training/image_2/{stem}.jpg"), restored, [cv2.IMWRITE_JPEG_QUALITY, 90])
        # The export's own split puts frames of one ride on both sides. The name's prefix is the ride.
        splits["val" if stem[7] == "0" else "train"].append(stem)
    return splits, {*BDD_NAMES, "cyclist"} - {"rider"}


def prepare_voc(source: Path, out: Path) -> tuple[dict[str, list[str]], set[str]]:
    stems, classes = [], {"cyclist"}
    for stem in (source / "ImageSets/Main/trainval.txt").read_text().split():
        objects = []
        for item in ET.parse(source / f"Annotations/{stem}.xml").findall("object"):
            name = item.findtext("name")
            box = np.array([float(item.findtext(f"bndbox/{k}")) for k in ("xmin", "ymin", "xmax", "ymax")])
            objects.append((VOC_ALIASES.get(name, name), box - [1, 1, 0, 0]))
        if HELD_OUT.isdisjoint(name for name, _ in objects):
            write_labels(out, stem, join_riders(objects, "pedestrian"))
            (out / f"training/image_2/{stem}.jpg").symlink_to(source.resolve() / f"JPEGImages/{stem}.jpg")
            stems.append(stem)
            classes.update(name for name, _ in objects)
    return {"train": stems}, classes - {"truck"}  # VOC boxes buses but not lorries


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
    (args.out / "complete_classes.txt").write_text("\n".join(sorted(complete)) + "\n")


if __name__ == "__main__":
    main()
