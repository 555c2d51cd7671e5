"""Labelled sets in, results out."""

from pathlib import Path

from exnet_ros.datasets.kitti import read_kitti
from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet

__all__ = ["LabelledFrame", "LabelledSet", "read_set"]


def read_set(path: str | Path, split: str) -> LabelledSet:
    """Read the "train" or "val" split of the set at `path`."""
    return read_kitti(Path(path), split)
