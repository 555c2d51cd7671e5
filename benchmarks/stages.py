"""What each stage adds on KITTI val, and how recall grows with W.

python benchmarks/stages.py KITTI [--parts]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import CLASSES, MIN_SCORE, row

from exnet_ros.boxes import extents, iou
from exnet_ros.datasets import read_set
from exnet_ros.evaluate import evaluate
from exnet_ros.learn.mining import mine
from exnet_ros.learn.parts import pool_parts, with_parts
from exnet_ros.learn.shots import draw_shots
from exnet_ros.model.contents import ClassModel, Model
from exnet_ros.model.file import load_model
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.runtime import Runtime
from exnet_ros.settings import Settings
from exnet_ros.sources.images import read_image

WS = (4, 8, 16, 32, 64, 128)
PART_COUNT, TRAINING_SHOTS = 32, 500


def with_part_stage(model: Model, kitti: Path, runtime: Runtime) -> list[ClassModel]:
    """The model's classes with parts, fitted on train frames."""
    rng, pipeline = np.random.default_rng(0), Pipeline(model, runtime)
    shots = draw_shots([read_set(kitti, "train")], [1], TRAINING_SHOTS, 0.5, rng)
    windows = mine(pipeline, shots, CLASSES, Settings.top_w)
    return [
        with_parts(c, pool_parts(pipeline.scanner, windows[c.name], shots, PART_COUNT, runtime, rng))
        for c in model.classes
    ]


def variants(model: Model, kitti: Path, parts: bool, runtime: Runtime) -> dict[str, list[ClassModel]]:
    """The model's classes with one term or another. AP needs only their order, not a calibration."""

    def elda(c: ClassModel) -> ClassModel:
        banks = tuple(replace(b, a=np.ones_like(b.a), b=np.zeros_like(b.b), scorer="elda") for b in c.banks)
        return replace(c, banks=banks, first_weight=0.0)

    plain = [replace(c, c=0.0, slope=1.0, intercept=0.0) for c in model.classes]
    return {
        "LDA components alone": [replace(c, banks=(), first_weight=1.0) for c in plain],
        "ELDA": [elda(c) for c in plain],
        "Exemplar terms alone": [replace(c, first_weight=0.0) for c in plain],
        "Full score, as shipped": list(model.classes),
    } | ({"Full score and parts": with_part_stage(model, kitti, runtime)} if parts else {})


def main(args: argparse.Namespace) -> None:
    model, val, runtime = load_model(args.model), read_set(args.kitti, "val"), Runtime(args.threads)
    shipped = Pipeline(model, runtime)
    pipelines = {
        title: Pipeline(replace(model, classes=tuple(classes)), runtime)
        for title, classes in variants(model, args.kitti, args.parts, runtime).items()
    }
    found: dict[str, list] = {title: [] for title in pipelines}
    ranks: dict[str, list] = {name: [] for name in CLASSES}
    for frame in val.frames:
        scan = shipped.scanner.scan(bgr := read_image(frame.image))
        passed = shipped.cascade.top(scan, shipped.class_indices(), Settings.top_w)
        for title, pipeline in pipelines.items():
            judged = [(own, pipeline.judge(own)) for own in pipeline.describe(scan, passed)]
            found[title].append(pipeline.decide(judged, MIN_SCORE / 10, bgr.shape[1::-1])[0])

        moderate = (extents(frame.boxes)[:, 1] > 25) & (frame.occlusion <= 1) & (frame.truncation <= 0.3)
        wide = shipped.describe(scan, shipped.cascade.top(scan, shipped.class_indices(), max(WS)))
        boxes = {model.classes[own.class_index].name: own.boxes for own in wide}
        for name in CLASSES:
            truth = frame.boxes[moderate & ~frame.neutral & (frame.labels == name)]
            fits = iou(truth, boxes.get(name, np.empty((0, 4)))) > (0.7 if name == "car" else 0.5)
            ranks[name] += [hits.argmax() if hits.any() else np.inf for hits in fits]

    print(f"| | {' | '.join(CLASSES)} |")
    for title, results in found.items():
        print(row(title, evaluate(val, results, classes=CLASSES)))
    for w in WS:
        print(
            f"| recall at W = {w} |",
            " | ".join(f"{100 * np.mean(np.less(ranks[n], w)):.1f}" for n in CLASSES),
            "|",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kitti", type=Path)
    parser.add_argument("--parts", action="store_true", help="also fit a part stage, which takes minutes")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    main(parser.parse_args())
