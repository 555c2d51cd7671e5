"""The share of objects that are found at the default threshold, from small to frame-filling.

python benchmarks/sizes.py KITTI BDD
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from exnet_ros import Detections, Detector
from exnet_ros.boxes import centres, clip, extents, iou
from exnet_ros.datasets import LabelledSet, read_set
from exnet_ros.sources.images import read_image

CLASSES = ["car", "pedestrian", "cyclist", "truck"]
HEIGHTS = [25, 40, 100, 200]
FILLED_SIZE, FILLED_SHARE = np.array([1280, 720]), 0.9


def is_found(found: Detections, box: np.ndarray, label: str) -> bool:
    return bool((iou(found.boxes[found.labels == label], box[None]) > 0.5).any())


def filled(bgr: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A frame zoomed until the object nearly fills its width or height, and the box there."""
    zoom = FILLED_SHARE * (FILLED_SIZE / extents(box[None])[0]).min()
    shift = FILLED_SIZE / 2 - zoom * centres(box[None])[0]
    matrix = np.column_stack([zoom * np.eye(2), shift])
    picture = cv2.warpAffine(bgr, matrix, FILLED_SIZE.tolist(), borderMode=cv2.BORDER_REPLICATE)
    return picture, clip(box[None] * zoom + np.tile(shift, 2), *FILLED_SIZE)[0]


def measure(detector: Detector, labelled: LabelledSet) -> None:
    hits: dict[tuple[str, str], list[bool]] = defaultdict(list)
    bands = [f"from {height} px" for height in HEIGHTS]
    for frame in labelled.frames:
        found = detector.detect(bgr := read_image(frame.image))
        for row in np.flatnonzero((frame.occlusion <= 1) & (extents(frame.boxes)[:, 1] >= HEIGHTS[0])):
            box, label = frame.boxes[row], frame.labels[row]
            band = np.digitize(box[3] - box[1], HEIGHTS) - 1
            is_cut = band >= 2 and (box[0] < 2 or box[2] > bgr.shape[1] - 3)
            hits["cut off" if is_cut else bands[band], label].append(is_found(found, box, label))
            if band >= 2 and not is_cut and len(hits["filling", label]) < 100:
                picture, grown = filled(bgr, box)
                hits["filling", label].append(is_found(detector.detect(picture), grown, label))
    print(f"| {labelled.name} | {' | '.join(CLASSES)} |")
    for title in [*bands, "cut off", "filling"]:
        cells = (f"{np.mean(own):.0%} of {len(own)}" if (own := hits[title, n]) else "" for n in CLASSES)
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    for path in args.sets:
        measure(Detector.load(args.model), read_set(path, "val"))
