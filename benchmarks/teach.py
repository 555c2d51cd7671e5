"""What teaching achieves, and how long it takes.

python benchmarks/teach.py classes VOC2007_TRAINVAL VOC2007_TEST KITTI
python benchmarks/teach.py camera KITTI
python benchmarks/teach.py false-alarm KITTI
"""

import argparse
import csv
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from exnet_ros import Detector, teach
from exnet_ros.boxes import coverage, iou
from exnet_ros.datasets import LabelledSet, read_set
from exnet_ros.evaluate import evaluate
from exnet_ros.sources.images import read_image

ROAD = ["car", "pedestrian", "cyclist"]


def scores(detector: Detector, labelled: LabelledSet, names: list[str], rule: str) -> str:
    eager = detector.with_settings(min_score=0.001, classes=tuple(names) if rule == "voc" else ())
    found = [eager.detect(read_image(frame.image)) for frame in labelled.frames]
    result = evaluate(labelled, found, rule=rule, classes=names)
    return ", ".join(f"{name} {result[name].ap:.2f}" for name in names)


def timed_teach(detector: Detector, *data: LabelledSet, **options: object) -> tuple[Detector, float]:
    started = time.perf_counter()
    return teach(detector, *data, **options).detector, time.perf_counter() - started


def new_classes(base: Detector, trainval: Path, test: Path, kitti: Path) -> None:
    """Each class from the first frames of trainval that hold 100 of its boxes, one after the other."""
    source, taught, names = read_set(trainval, "trainval"), base, ["horse", "cow", "train"]
    for name in names:
        frames = [frame for frame in source.frames if name in frame.labels]
        counts = np.cumsum([np.sum(frame.labels == name) for frame in frames])
        chosen = replace(source, frames=tuple(frames[: np.sum(counts <= 100)]))
        taught, seconds = timed_teach(taught, chosen, classes=[name])
        print(
            f"{name}: {counts[len(chosen.frames) - 1]} boxes in {len(chosen.frames)} frames, {seconds:.0f} s"
        )
    print("VOC2007 test AP:", scores(taught, read_set(test, "test"), names, "voc"))
    val = read_set(kitti, "val")
    print(
        "KITTI val before:", scores(base, val, ROAD, "kitti"), "\nafter:", scores(taught, val, ROAD, "kitti")
    )


def new_camera(base: Detector, kitti: Path) -> None:
    """A simulated camera: KITTI train frames as grey negatives. Lesson and test share no drive."""
    source, rng = read_set(kitti, "train"), np.random.default_rng(0)
    drives = set(sorted({frame.drive for frame in source.frames})[::2])
    with tempfile.TemporaryDirectory() as folder:

        def filmed(in_lesson: bool, count: int) -> LabelledSet:
            frames = [frame for frame in source.frames if (frame.drive in drives) == in_lesson]
            copies = []
            for frame in (frames[index] for index in rng.permutation(len(frames))[:count]):
                copies.append(replace(frame, image=Path(folder) / f"{frame.image.stem}.png"))
                cv2.imwrite(
                    str(copies[-1].image), 255 - cv2.cvtColor(read_image(frame.image), cv2.COLOR_BGR2GRAY)
                )
            return replace(source, frames=tuple(copies))

        lesson, others = filmed(True, 30), filmed(False, 300)
        taught, seconds = timed_teach(base, lesson)
        print(f"30 frames, {seconds:.0f} s. The camera's other frames:")
        print(
            "before:", scores(base, others, ROAD, "kitti"), "\nafter: ", scores(taught, others, ROAD, "kitti")
        )
    val = read_set(kitti, "val")
    print(
        "KITTI val before:", scores(base, val, ROAD, "kitti"), "\nafter:", scores(taught, val, ROAD, "kitti")
    )


def false_alarms(base: Detector, kitti: Path) -> None:
    """False alarms of KITTI train that come back within three frames, each taught away from its first."""
    frames = {frame.image.stem: frame for frame in read_set(kitti, "train").frames}
    with (kitti / "drives.csv").open() as table:
        order = sorted(
            (r["drive"], int(r["frame"]), r["id"]) for r in csv.DictReader(table) if r["id"] in frames
        )

    def wrong(detector: Detector, stem: str) -> np.ndarray:
        frame = frames[stem]
        boxes = detector.detect(read_image(frame.image)).boxes
        labelled = np.r_[frame.boxes, frame.dont_care, frame.other_objects]
        return boxes[~(coverage(boxes, labelled) > 0.3).any(1) & (boxes[:, 3] - boxes[:, 1] >= 25)]

    gone, seconds, done = [], [], set()
    for (drive, number, stem), (next_drive, next_number, next_stem) in zip(order, order[1:], strict=False):
        if drive != next_drive or next_number - number > 3 or (drive, number // 30) in done:
            continue
        if len(box := wrong(base, stem)[:1]) and (iou(box, wrong(base, next_stem)) > 0.3).any():
            taught, taken = timed_teach(base, false_alarms=[(frames[stem].image, box[0])])
            gone.append([not (iou(box, wrong(taught, each)) > 0.3).any() for each in (stem, next_stem)])
            seconds.append(taken)
            done.add((drive, number // 30))
    own, then = np.sum(gone, 0)
    print(f"{len(gone)} false alarms, at most {max(seconds):.1f} s each. Gone: {own}; from the next: {then}")


if __name__ == "__main__":
    experiments = {"classes": new_classes, "camera": new_camera, "false-alarm": false_alarms}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    experiments[args.experiment](Detector.load(args.model, args.threads), *args.sets)
