"""A model's stages, ready to run. Detection, explanation and training all go through them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exnet_ros.boxes import clip, coverage, extents, shifted, suppress
from exnet_ros.detections import Detections
from exnet_ros.features.base import Scan
from exnet_ros.features.close_look import look_closely
from exnet_ros.model.cascade import Cascade, Passed
from exnet_ros.model.contents import Model
from exnet_ros.model.network import ExemplarNetwork, Verdict
from exnet_ros.model.votes import count_votes
from exnet_ros.runtime import Runtime

FRAGMENT_SIDE, FRAGMENT_COVER = 200, 0.85  # frame pixels, and a share of the box
TAUGHT_COVER = 0.6


class Candidates(NamedTuple):
    """The M windows that one class's first stage passed."""

    class_index: int
    first: np.ndarray  # M first-stage scores
    descriptors: np.ndarray  # M×D
    boxes: np.ndarray  # M×4 frame pixels
    detail: np.ndarray | None = None  # what the parts see; without it they add nothing


class Pipeline:
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model = model
        self.scanner = model.features.scanner(runtime)
        self.cascade = Cascade(
            model.features, model.cell_background, [c.components for c in model.classes], runtime
        )
        self._networks = [
            ExemplarNetwork(c, model.space(c).window_background, runtime) for c in model.classes
        ]
        if model.close_look and any(c.close_look for c in model.classes):
            self._close_look = runtime.session(model.close_look.graph, heavy=True)
        self._names = np.array([c.name for c in model.classes])

    def class_indices(self, names: Sequence[str] = ()) -> list[int]:
        """Where the named classes are in the model; all of them for no names."""
        return [index for index, name in enumerate(self._names) if not names or name in names]

    def describe(self, scan: Scan, passed: dict[int, Passed]) -> list[Candidates]:
        """Describe the windows, once even if several classes passed them."""
        if not passed:
            return []
        places, _, windows = (np.concatenate(column) for column in zip(*passed.values(), strict=True))
        distinct, first_rows = np.unique(places, return_index=True)
        descriptors, boxes = scan.describe(distinct, windows[first_rows])
        rows = {index: distinct.searchsorted(own.places) for index, own in passed.items()}
        return [
            self.candidates(scan, i, passed[i].scores, descriptors[rows[i]], boxes[rows[i]]) for i in passed
        ]

    def candidates(
        self, scan: Scan, class_index: int, first: np.ndarray, descriptors: np.ndarray, boxes: np.ndarray
    ) -> Candidates:
        """Described windows, with their detail if the class has parts."""
        if (offset := self.model.classes[class_index].box_offset) is not None:
            boxes = shifted(boxes, descriptors @ offset[:-1] + offset[-1])
        if self.model.classes[class_index].close_look:
            descriptors = look_closely(self._close_look, scan.bgr, boxes)
        detail = scan.detail(boxes) if self.model.classes[class_index].parts else None
        return Candidates(class_index, first, descriptors, boxes, detail)

    def judge(self, candidates: Candidates) -> Verdict:
        network = self._networks[candidates.class_index]
        return network.judge(candidates.descriptors, candidates.first, candidates.detail)

    def decide(
        self, judged: Sequence[tuple[Candidates, Verdict]], min_score: float, frame_size: tuple[int, int]
    ) -> tuple[Detections, np.ndarray]:
        """Transfer and NMS: the detections, best first, and their rows in the joined candidates."""
        if not judged:
            return Detections.empty(), np.empty(0, int)
        classes = np.concatenate([np.full(len(own.first), own.class_index) for own, _ in judged])
        scores = np.concatenate([verdict.probabilities for _, verdict in judged])
        tallies = np.concatenate([verdict.tallies for _, verdict in judged])
        # Where no exemplar fired there is no detection, whatever the first stage says.
        rows = np.flatnonzero((scores >= min_score) & (tallies[:, 0] > 0))
        votes = count_votes(tallies[rows])
        boxes = np.concatenate([own.boxes for own, _ in judged])[rows]
        boxes = clip(boxes + votes.offsets * np.tile(extents(boxes), 2), *frame_size)

        kept = np.flatnonzero(extents(boxes).min(1) >= 1)
        apart = classes[rows, None] * 2.0 * max(frame_size)  # so that classes cannot overlap
        kept = kept[suppress((boxes + apart)[kept], scores[rows[kept]], self.model.same_object)]
        kept = kept[~self._fragments(boxes[kept], classes[rows[kept]])]
        rows = rows[kept]
        transferred = {name: column[kept] for name, column in votes._asdict().items() if name != "offsets"}
        return Detections(boxes[kept], scores[rows], self._names[classes[rows]], **transferred), rows

    def _fragments(self, boxes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Which of N boxes, best first, are a piece of a better one of their class.

        The features see only part of a very large object at a time, and may take that for a whole.
        A small box inside a large one is more often a far object behind it, unless the class was
        taught: the features never learned what the whole of that is.
        """
        taught = np.array([c.close_look for c in self.model.classes])[classes]
        covers = np.tril(coverage(boxes, boxes), -1) * (classes[:, None] == classes)
        large = extents(boxes).min(1) > FRAGMENT_SIDE
        return covers.max(1, initial=0) > np.where(
            taught, TAUGHT_COVER, np.where(large, FRAGMENT_COVER, np.inf)
        )
