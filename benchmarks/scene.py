"""Accuracy of range, heading and covariance on KITTI, and of tracking on one of its sequences.

python benchmarks/scene.py ../shared/data            # every tenth frame
python benchmarks/scene.py ../shared/data --step 1   # the figures in docs/scene.md
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import motmetrics
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import chi2

from exnet_ros import Detections, Detector
from exnet_ros.boxes import centres, coverage, extents, iou, wrap_angle
from exnet_ros.datasets import LabelledFrame, read_set
from exnet_ros.scene import Camera, Mount, Scene, kitti_poses
from exnet_ros.scene.position import locate
from exnet_ros.scene.sizes import SHAPES
from exnet_ros.scene.tracking import Tracker
from exnet_ros.sources.images import read_image

MIN_IOU = 0.5
KITTI_MOUNT = Mount(height=1.65)
GROUND = [0, 2]  # x and z


class Seen(NamedTuple):
    found: Detections
    camera: Camera
    size: tuple[int, int]


def look(detector: Detector, image: Path, calibration: Path) -> Seen:
    bgr = read_image(image)
    return Seen(detector.detect(bgr), Camera.read(calibration), (bgr.shape[1], bgr.shape[0]))


def pairs(truth: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the labels and detections that match, one to one."""
    overlaps = iou(truth, boxes)
    objects, rows = linear_sum_assignment(overlaps * (overlaps >= MIN_IOU), maximize=True)
    is_match = overlaps[objects, rows] >= MIN_IOU
    return objects[is_match], rows[is_match]


def pose_errors(
    frame: LabelledFrame, found: Detections, camera: Camera, label: str
) -> Iterator[tuple[int, list[float]]]:
    """For each object that was found: two range errors, heading error, and two Mahalanobis distances²."""
    own, found = np.flatnonzero((frame.labels == label) & ~frame.neutral), found[found.labels == label]
    rotations = kitti_poses(found)[1]
    # The baseline: the usual height over the box's gives its near end, and half its length the centre.
    length, _, height = SHAPES[label].size
    depths = camera.focal[1] * height / extents(found.boxes)[:, 1] + length / 2
    bare_ranges = depths / camera.rays(centres(found.boxes))[:, 2]
    for index, row in zip(*pairs(frame.boxes[own], found.boxes), strict=True):
        index = own[index]
        centre = frame.locations[index] - [0, frame.sizes[index, 2] / 2, 0]
        error, covariance = found.positions[row] - centre, found.covariances[row, :3, :3]
        rotation = frame.alphas[index] + np.arctan2(centre[0], centre[2])
        yield (
            index,
            [
                abs(np.linalg.norm(found.positions[row]) / np.linalg.norm(centre) - 1),
                abs(bare_ranges[row] / np.linalg.norm(centre) - 1),
                np.degrees(abs(wrap_angle(rotations[row] - rotation))),
                error[GROUND] @ np.linalg.solve(covariance[np.ix_(GROUND, GROUND)], error[GROUND]),
                error @ np.linalg.solve(covariance, error),
            ],
        )


def pose_table(frames: list[LabelledFrame], views: list[Seen]) -> None:
    print("| Objects | Ground plane | Found | Range | Bare range | Heading | In ellipse | In ellipsoid |")
    print("|---" * 8 + "|")
    groups = [("car", 40, False), ("pedestrian", 25, False), ("cyclist", 25, False), ("car", 40, True)]
    for mount in (Mount(), KITTI_MOUNT):
        placed = [Scene(seen.camera, False, mount).update(seen.found, 0, seen.size) for seen in views]
        for label, reach, truncated in groups:
            rows, total = [], 0
            for frame, seen, found in zip(frames, views, placed, strict=True):
                counts = (frame.labels == label) & ~frame.neutral & (frame.occlusion == 0)
                counts &= (frame.truncation > 0) == truncated
                counts &= np.linalg.norm(frame.locations, axis=1) <= reach
                total += counts.sum()
                rows += [
                    errors for index, errors in pose_errors(frame, found, seen.camera, label) if counts[index]
                ]
            if rows:
                ranges, bare, headings, flat, solid = np.array(rows).T
                print(
                    f"| {'truncated' if truncated else 'fully visible'} {label}s within {reach} m "
                    f"| {'yes' if mount.height else 'no'} | {len(rows)} of {total} | {np.median(ranges):.1%} "
                    f"| {np.median(bare):.1%} | {np.median(headings):.1f}° "
                    f"| {np.mean(flat <= chi2.ppf(0.95, 2)):.1%} "
                    f"| {np.mean(solid <= chi2.ppf(0.95, 3)):.1%} |"
                )


def identity_scores(
    labels: np.ndarray, numbers: list[int], tracked: list[Detections], kitti_rule: bool
) -> str:
    """py-motmetrics' figures for cars. KITTI's rule leaves out what its benchmark counts neither way."""
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for number, found in zip(numbers, tracked, strict=True):
        rows, cars = labels[labels[:, 0].astype(int) == number], found[found.labels == "car"]
        vehicles, regions = rows[np.isin(rows[:, 2], ["Car", "Van"])], rows[rows[:, 2] == "DontCare", 6:10]
        boxes, counts = vehicles[:, 6:10].astype(float), vehicles[:, 2] == "Car"
        keep = (coverage(cars.boxes, regions.astype(float)) <= 0.5).all(axis=1)
        if kitti_rule:
            counts &= (vehicles[:, 3].astype(float) == 0) & (vehicles[:, 4].astype(int) <= 2)
            keep &= extents(cars.boxes)[:, 1] > 25
        objects, matched = pairs(boxes, cars.boxes)
        keep[matched] = counts[objects]
        overlaps = iou(boxes[counts], cars.boxes[keep])
        distances = np.where(overlaps >= MIN_IOU, 1 - overlaps, np.nan)
        accumulator.update(vehicles[counts, 1].astype(int), cars.ids[keep], distances)
    scores = motmetrics.metrics.create().compute(accumulator, ["idf1", "num_switches", "recall", "precision"])
    return "{:.3f} ({:.0f} id switches; recall {:.2f}, precision {:.2f})".format(*scores.iloc[0])


def heading_steps(tracked: list[Detections], headings: list[Detections]) -> np.ndarray:
    """How far each car's alpha in `headings` turned since its track was last seen, in radians."""
    last: dict[int, float] = {}
    steps = []
    for found, source in zip(tracked, headings, strict=True):
        for track, label, alpha in zip(found.ids, found.labels, source.alphas, strict=True):
            if label == "car" and track in last:
                steps.append(abs(wrap_angle(alpha - last[track])))
            last[track] = alpha
    return np.array(steps)


def tracking_table(label_file: Path, numbers: list[int], views: list[Seen]) -> None:
    scene, labels = Scene(views[0].camera), np.loadtxt(label_file, str)
    tracked = [
        scene.update(seen.found, number / 10, seen.size) for number, seen in zip(numbers, views, strict=True)
    ]
    print("| Cars on the tracking sequence | |\n|---|---|")
    print(f"| IDF1, KITTI's rule | {identity_scores(labels, numbers, tracked, True)} |")
    print(f"| IDF1, truncated and hidden cars too | {identity_scores(labels, numbers, tracked, False)} |")
    for name, headings in (("with", tracked), ("without", [seen.found for seen in views])):
        flips = heading_steps(tracked, headings) > np.pi / 2
        print(f"| Heading flips {name} tracking | {flips.mean():.2%} ({flips.sum()} of {len(flips)} steps) |")

    tracker, seconds = Tracker(), []
    for number, seen in zip(numbers, views, strict=True):
        start = time.perf_counter()
        placed = locate(seen.found, seen.camera, Mount(), seen.size)
        middle = time.perf_counter()
        tracker.update(placed, number / 10)
        seconds.append((middle - start, time.perf_counter() - middle))
    print(
        "| Median time a frame | 3D position {:.2f} ms, tracking {:.2f} ms |".format(
            *1000 * np.median(seconds, 0)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds kitti/ and kitti_tracking/")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", default="val", choices=["train", "val"])
    parser.add_argument("--step", type=int, default=10, help="take every STEP-th frame for the pose table")
    args = parser.parse_args()
    detector = Detector.load(args.model)

    frames = list(read_set(args.data / "kitti", args.split).frames[:: args.step])
    calibrations = args.data / "kitti/training/calib"
    pose_table(
        frames, [look(detector, each.image, calibrations / f"{each.image.stem}.txt") for each in frames]
    )
    print()
    sequence = args.data / "kitti_tracking"
    images = sorted((sequence / "image_02/0004").iterdir())
    views = [look(detector, image, sequence / "calib/0004.txt") for image in images]
    tracking_table(sequence / "label_02/0004.txt", [int(image.stem) for image in images], views)


if __name__ == "__main__":
    main()
