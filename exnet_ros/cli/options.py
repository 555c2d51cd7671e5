"""Options that several commands share."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from exnet_ros.detector import Detector
from exnet_ros.settings import Settings


def positive_int(text: str) -> int:
    """An argparse type."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_detector_options(parser: argparse.ArgumentParser, min_score: float | None = None) -> None:
    """Add what `load_detector` reads. `min_score` replaces the product's default threshold."""
    add = parser.add_argument_group("detector").add_argument
    add("--model", type=Path, metavar="M", help="a model file (default: the shipped model)")
    add("--threads", type=positive_int, default=1, metavar="N", help="onnxruntime threads (default: 1)")
    add("--provider", default="CPUExecutionProvider", help="onnxruntime's provider (default: %(default)s)")
    add(
        "--min-score",
        type=float,
        default=Settings.min_score if min_score is None else min_score,
        metavar="S",
        help="the lowest score to keep (default: %(default)s)",
    )
    add("--top-w", type=positive_int, metavar="W", help="windows of a class that reach the Exemplar Network")
    add(
        "--classes",
        type=lambda text: tuple(name.strip().lower() for name in text.split(",")),
        metavar="A,B",
        help="look only for these classes",
    )
    add(
        "--roi",
        type=int,
        nargs=4,
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="search only this part of the frame, in pixels",
    )


def detector_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `Detector.load`, as plain values that another process can use."""
    given = {field.name: getattr(args, field.name, None) for field in fields(Settings)}
    given["roi"] = args.roi and tuple(args.roi)
    return {
        "path": str(args.model.absolute()) if args.model else None,
        "threads": args.threads,
        "provider": args.provider,
        **{name: value for name, value in given.items() if value is not None},
    }


def load_detector(args: argparse.Namespace) -> Detector:
    return Detector.load(**detector_arguments(args))
