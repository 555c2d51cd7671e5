"""Labelled sets in, results out."""

from exnet_ros.datasets.classes import match_classes
from exnet_ros.datasets.finding import read_set
from exnet_ros.datasets.labelled import LabelledFrame, LabelledSet

__all__ = ["LabelledFrame", "LabelledSet", "match_classes", "read_set"]
