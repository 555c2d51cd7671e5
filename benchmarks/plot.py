"""Plot accuracy against time on KITTI val, for this detector and the peer at several input sizes.

python benchmarks/plot.py KITTI yolox_nano.onnx docs/plots/accuracy_time.svg
"""

import argparse
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from accuracy import MIN_SCORE, detect_all
from peer import Peer
from speed import interleaved

from exnet_ros import Detector
from exnet_ros.datasets import read_set
from exnet_ros.evaluate import evaluate
from exnet_ros.model.file import load_model
from exnet_ros.settings import Settings
from exnet_ros.sources.images import read_image

CLASSES = ["car", "pedestrian", "cyclist"]


def main(args: argparse.Namespace) -> None:
    model, val = load_model(args.model), read_set(args.kitti, "val")

    def ours(scale: float, min_score: float) -> Detector:
        return Detector(
            replace(model, features=replace(model.features, frame_scale=scale)), min_score=min_score
        )

    def peer(scale: float, min_score: float) -> Peer:
        return Peer(args.peer, min_score, scale=scale)

    lines = {"exnet": (ours, [0.5, model.features.frame_scale]), "YOLOX-nano": (peer, [0.5, 1.0])}
    timed = [(make(scale, Settings.min_score), 1) for make, scales in lines.values() for scale in scales]
    times = interleaved(timed, [read_image(frame.image) for frame in val.frames[::20]]).reshape(2, -1)
    _, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for (name, (make, scales)), milliseconds in zip(lines.items(), times, strict=True):
        results = [
            evaluate(val, detect_all(make(scale, MIN_SCORE), val), classes=CLASSES) for scale in scales
        ]
        means = [np.mean([result[each].ap for each in CLASSES]) for result in results]
        axes.plot(milliseconds, means, "o-", label=name)
        for scale, *point in zip(scales, milliseconds, means, strict=True):
            axes.annotate(f"× {scale}", point, xytext=(5, -12), textcoords="offset points")
            print(f"{name} × {scale}: {point[0]:.1f} ms, mean AP {point[1]:.1f}")
    axes.set(xlabel="ms a frame, one thread", ylabel="mean AP40 of car, pedestrian, cyclist")
    axes.margins(0.12)
    axes.set_xlim(left=0)
    axes.legend()
    with plt.rc_context({"svg.fonttype": "none"}):
        plt.savefig(args.out, metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for positional in ("kitti", "peer", "out"):
        parser.add_argument(positional, type=Path)
    parser.add_argument("--model", type=Path)
    main(parser.parse_args())
