"""Time each stage of the detector on pictures, a video or a bag."""

import argparse
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from exnet_ros.cli.options import add_detector_options, load_detector, positive_int
from exnet_ros.model.trace import STAGES
from exnet_ros.sources import read_frames

WARM_UP = 3
MOST_DISTINCT_FRAMES = 30  # held in memory, so that decoding does not disturb the timing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a picture, folder, video or bag")
    parser.add_argument("--frames", type=positive_int, default=100, metavar="N", help="(default: 100)")
    add_detector_options(parser)


def run(args: argparse.Namespace) -> None:
    detector = load_detector(args)
    cv2.setNumThreads(args.threads)
    pictures = [
        frame.bgr for frame in islice(read_frames(args.input), min(args.frames, MOST_DISTINCT_FRAMES))
    ]
    runs = islice(cycle(pictures), WARM_UP + args.frames)
    seconds = np.array([detector.trace(bgr).seconds for bgr in runs])[WARM_UP:]
    height, width = pictures[0].shape[:2]
    print(f"{args.frames} frames of {width}×{height}, threads: {args.threads}")
    print(f"{'ms':18}{'median':>8}{'p99':>8}")
    for stage, times in zip([*STAGES, "total"], [*seconds.T, seconds.sum(1)], strict=True):
        median, worst = np.percentile(times * 1000, [50, 99])
        print(f"{stage:18}{median:8.2f}{worst:8.2f}")
    print(f"{1 / seconds.sum(1).mean():.1f} frames a second")
