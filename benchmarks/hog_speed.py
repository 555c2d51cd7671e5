"""Frame times of HOG models on KITTI, on one thread, beside OpenCV 4's people detector.

python benchmarks/hog_speed.py ../shared/data/kitti bank-1000.model bank-10000.model
python benchmarks/hog_speed.py ../shared/data/kitti kitti-pedestrian-2-levels.model --opencv [--ap]

OpenCV 5 has no HOGDescriptor, so --opencv needs an environment with OpenCV 4.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from exnet_ros import Detections, Detector
from exnet_ros.boxes import suppress
from exnet_ros.datasets import read_set
from exnet_ros.evaluate import evaluate
from exnet_ros.sources.images import read_image


def people_detector() -> Callable[[np.ndarray], Detections]:
    """With its default stride and scales. Its threshold is lowered and NMS added, which both raise its AP."""
    descriptor = cv2.HOGDescriptor()  # type: ignore[attr-defined]
    descriptor.setSVMDetector(descriptor.getDefaultPeopleDetector())

    def detect(bgr: np.ndarray) -> Detections:
        windows, margins = descriptor.detectMultiScale(bgr, hitThreshold=-0.5, groupThreshold=0)
        corners, sizes = np.split(np.reshape(windows, (-1, 4)).astype(float), 2, axis=1)
        border = sizes * [3 / 16, 1 / 8]  # a person fills about 40×96 of the 64×128 window
        boxes, scores = np.hstack([corners + border, corners + sizes - border]), np.ravel(margins)
        kept = suppress(boxes, scores, 0.3)
        return Detections(boxes[kept], scores[kept], np.full(len(kept), "pedestrian"))

    return detect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--opencv", action="store_true")
    parser.add_argument("--ap", action="store_true", help="run on all of val, and give the pedestrian AP too")
    args = parser.parse_args()
    if args.opencv and not hasattr(cv2, "HOGDescriptor"):
        parser.error(f"OpenCV {cv2.__version__} has no HOGDescriptor")
    cv2.setNumThreads(1)
    detectors = {path.name: Detector.load(path, min_score=0.01).detect for path in args.models}
    if args.opencv:
        detectors[f"OpenCV {cv2.__version__}"] = people_detector()
    val = read_set(args.data, "val")
    seconds: dict[str, list[float]] = {name: [] for name in detectors}
    found: dict[str, list[Detections]] = {name: [] for name in detectors}
    for frame in val.frames[:: 1 if args.ap else 15]:
        bgr = read_image(frame.image)
        for name, detect in detectors.items():  # in turns, so that a slow spell hits all alike
            started = time.perf_counter()
            found[name].append(detect(bgr))
            seconds[name].append(time.perf_counter() - started)
    for name, own in seconds.items():
        print(f"{name}: median {1000 * np.median(own):.1f} ms a frame")
        if args.ap:
            print(evaluate(val, found[name], classes=["pedestrian"]).table())


if __name__ == "__main__":
    main()
