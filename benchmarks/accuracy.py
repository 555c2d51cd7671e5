"""Accuracy beside the peer's, calibration, and what spoilt pictures cost.

python benchmarks/accuracy.py peer KITTI BDD --peer yolox_nano.onnx
python benchmarks/accuracy.py spoilt KITTI
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from peer import Peer

from exnet_ros import Detections, Detector
from exnet_ros.datasets import LabelledSet, read_set
from exnet_ros.evaluate import Evaluation, evaluate
from exnet_ros.settings import Settings
from exnet_ros.sources.images import read_image

CLASSES = ["car", "pedestrian", "cyclist", "truck"]
MIN_SCORE = 0.01
Change = Callable[[np.ndarray], np.ndarray]


def noisy(bgr: np.ndarray) -> np.ndarray:
    noise = np.random.default_rng(int(bgr.sum())).standard_normal(bgr.shape, np.float32)
    return np.clip(bgr + 10 * noise, 0, 255).astype(np.uint8)


SPOILERS: dict[str, Change] = {
    "grey": lambda bgr: cv2.cvtColor(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "dim (× 0.3)": lambda bgr: cv2.convertScaleAbs(bgr, alpha=0.3),
    "blurred (σ 1.5 px)": lambda bgr: cv2.GaussianBlur(bgr, (0, 0), 1.5),
    "noisy (σ 10)": noisy,
    "double size": lambda bgr: cv2.resize(bgr, None, fx=2, fy=2),
}


def detect_all(
    detector: Detector | Peer, labelled: LabelledSet, change: Change = np.asarray
) -> list[Detections]:
    """Detections on changed pictures, in the pixels of the unchanged ones."""
    results = []
    for frame in labelled.frames:
        changed = change(bgr := read_image(frame.image))
        found = detector.detect(changed)
        results.append(
            replace(found, boxes=found.boxes * np.tile(np.divide(bgr.shape, changed.shape)[1::-1], 2))
        )
    return results


def row(title: str, result: Evaluation) -> str:
    cells = (
        f"{result[n].ap:.1f}" + f" / {result[n].aos:.1f}" * bool(np.isfinite(result[n].aos)) for n in CLASSES
    )
    return f"| {title} | {' | '.join(cells)} |"


def calibration_error(labelled: LabelledSet, found: list[Detections], least: float) -> str:
    """Expected calibration error in ten bins. A hit is IoU 0.5 with an object over 25 px tall."""
    result = evaluate(labelled, found, rule="bdd", classes=CLASSES)
    columns = {name: (result[name].matches.scores, result[name].matches.hits) for name in CLASSES}
    columns["all"] = tuple(np.concatenate(column) for column in zip(*columns.values(), strict=True))
    cells = []
    for scores, hits in columns.values():
        gaps = np.bincount(
            (scores[scores >= least] * 10).astype(int).clip(0, 9), (scores - hits)[scores >= least]
        )
        cells.append(f"{np.abs(gaps).sum() / np.sum(scores >= least):.3f}")
    return f"| calibration error, scores from {least} | {' | '.join(cells)} (all) |"


def against_peer(detector: Detector, args: argparse.Namespace) -> None:
    for path, rule in zip(args.sets, ["kitti", "bdd"], strict=False):
        labelled = read_set(path, "val")
        found = detect_all(detector, labelled)
        print(f"{labelled.name}, {len(labelled.frames)} frames")
        print(row("exnet", evaluate(labelled, found, rule=rule, classes=CLASSES)))
        for least in (MIN_SCORE, Settings.min_score):
            print(calibration_error(labelled, found, least), flush=True)
        if rule == "kitti":
            # Training takes these for neither objects nor background, but KITTI's rule does not.
            frames = tuple(replace(f, dont_care=np.r_[f.dont_care, f.other_objects]) for f in labelled.frames)
            excused = replace(labelled, frames=frames)
            print(row("Misc and Tram as DontCare", evaluate(excused, found, rule=rule, classes=CLASSES)))
            print(calibration_error(excused, found, Settings.min_score), flush=True)
        for scale in (1.0, 0.5) if args.peer else ():
            found = detect_all(Peer(args.peer, MIN_SCORE / 10, args.threads, scale), labelled)
            print(
                row(f"YOLOX-nano × {scale}", evaluate(labelled, found, rule=rule, classes=CLASSES)),
                flush=True,
            )


def spoilt(detector: Detector, args: argparse.Namespace) -> None:
    labelled = read_set(args.sets[0], "val")
    clean = detect_all(detector, labelled)
    print(row("clean", evaluate(labelled, clean, classes=CLASSES)))
    for title, change in SPOILERS.items():
        print(
            row(title, evaluate(labelled, detect_all(detector, labelled, change), classes=CLASSES)),
            flush=True,
        )

    # At half size only objects of 50 px are still 25 px tall, and the scorer's limits halve with them.
    def halved(found: list[Detections]) -> Evaluation:
        frames = tuple(
            replace(f, boxes=f.boxes / 2, dont_care=f.dont_care / 2, other_objects=f.other_objects / 2)
            for f in labelled.frames
        )
        small = [replace(each, boxes=each.boxes / 2) for each in found]
        return evaluate(replace(labelled, frames=frames), small, classes=CLASSES)

    half = detect_all(
        detector, labelled, lambda bgr: cv2.resize(bgr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    )
    print(
        row("clean, objects from 50 px", halved(clean)),
        row("half size, the same objects", halved(half)),
        sep="\n",
    )


if __name__ == "__main__":
    experiments = {"peer": against_peer, "spoilt": spoilt}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print(f"| | {' | '.join(CLASSES)} |")
    experiments[args.experiment](Detector.load(args.model, args.threads, min_score=MIN_SCORE), args)
