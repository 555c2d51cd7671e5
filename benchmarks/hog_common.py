"""What the HOG benchmarks share: a cache of slow steps, scoring from cached windows, and plots."""

import argparse
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from exnet_ros import Detections
from exnet_ros.datasets import LabelledSet
from exnet_ros.files import atomic_path
from exnet_ros.learn.shots import Shot, pictures
from exnet_ros.model.contents import Model
from exnet_ros.model.pipeline import Candidates, Pipeline
from exnet_ros.runtime import Runtime
from exnet_ros.settings import Settings

T = TypeVar("T")
RUNTIME = Runtime()
Curves = Mapping[str, tuple[Sequence[float] | np.ndarray, Sequence[float] | np.ndarray]]


def rng() -> np.random.Generator:
    """Each step starts from the same seed, so a result does not depend on what was cached."""
    return np.random.default_rng(0)


def parser_with_cache(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--cache", type=Path, required=True, help="a folder of your own for models and windows"
    )
    parser.add_argument("--plots", type=Path, help="write SVG plots here; needs matplotlib")
    return parser


def cached(folder: Path, name: str, make: Callable[[], T]) -> T:
    path = folder / f"{name}.pickle"
    if path.exists():
        with path.open("rb") as file:
            return pickle.load(file)
    folder.mkdir(parents=True, exist_ok=True)
    started, result = time.process_time(), make()
    print(f"({name}: {time.process_time() - started:.0f} s of CPU)", flush=True)
    with atomic_path(path) as partial, partial.open("wb") as file:
        pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
    return result


class Passed(NamedTuple):
    """What the first stage passed in one frame."""

    candidates: list[Candidates]
    size: tuple[int, int]


def first_stage(model: Model, labelled: LabelledSet, top_w: int = Settings.top_w) -> list[Passed]:
    pipeline, frames = Pipeline(model, RUNTIME), []
    for _, bgr in pictures([Shot(labelled, frame) for frame in labelled.frames], "windows"):
        scan = pipeline.scanner.scan(bgr)
        described = pipeline.describe(scan, pipeline.cascade.top(scan, pipeline.class_indices(), top_w))
        halved = [own._replace(descriptors=own.descriptors.astype(np.float16)) for own in described]
        frames.append(Passed(halved, bgr.shape[1::-1]))
    return frames


def second_stage(model: Model, frames: Sequence[Passed]) -> list[Detections]:
    """What `Detector.detect` gives with min_score 0."""
    pipeline, found = Pipeline(model, RUNTIME), []
    for candidates, size in frames:
        widened = [own._replace(descriptors=own.descriptors.astype(np.float32)) for own in candidates]
        found.append(pipeline.decide([(own, pipeline.judge(own)) for own in widened], 0, size)[0])
    return found


def row(*cells: Any) -> None:
    print("|", " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def plot(folder: Path | None, name: str, panels: Mapping[str, Curves], **axes_settings: Any) -> None:
    """One panel a title, side by side."""
    if folder is None:
        return
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name, "path.simplify_threshold": 0.5}):
        figure = Figure(figsize=(4.2 * len(panels), 3.2), layout="constrained")
        for axes, (title, curves) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for label, (x, y) in curves.items():
                axes.plot(x, y, marker="." if len(x) < 20 else "", label=label)
            axes.set(title=title, **axes_settings)
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small")
        folder.mkdir(parents=True, exist_ok=True)
        figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
