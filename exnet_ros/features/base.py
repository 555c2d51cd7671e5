"""What the pipeline needs from a kind of features."""

from typing import Protocol

import numpy as np

from exnet_ros.runtime import Graph, Runtime


class Scan(Protocol):
    """One frame's features. It has N places, each the window of a first-stage filter."""

    bgr: np.ndarray  # the frame
    cells: np.ndarray  # what `Features.correlate` reads

    def windows(self, places: np.ndarray) -> np.ndarray:
        """The boxes of M places, M×4 in frame pixels."""

    def locate(self, boxes: np.ndarray) -> np.ndarray:
        """The place that should find each of M boxes."""

    def vectors(self, places: np.ndarray) -> np.ndarray:
        """What the first stage sees at M places, M×F."""

    def describe(self, places: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the exemplars see in the M×4 windows of M places, M×D, and their refined boxes."""

    def detail(self, boxes: np.ndarray) -> np.ndarray:
        """What the parts see: a finer map that covers each of M boxes, M×C×rows×columns."""

    def __len__(self) -> int:
        """N."""


class Scanner(Protocol):
    def scan(self, bgr: np.ndarray) -> Scan:
        """The features of an H×W×3 uint8 frame."""


class Features(Protocol):
    """The part of a model that turns pixels into vectors."""

    @property
    def kind(self) -> str: ...

    def scanner(self, runtime: Runtime) -> Scanner: ...

    def correlate(self, graph: Graph, filters: np.ndarray) -> str:
        """Add the input "cells" and its K×N products with K×F filters to `graph`."""
