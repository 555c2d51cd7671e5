"""The first stage: LDA components on every place of a frame, and the top W of each class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exnet_ros.boxes import suppress
from exnet_ros.features.base import Features, Scan
from exnet_ros.model.contents import Background, Components
from exnet_ros.runtime import Graph, Runtime


class Passed(NamedTuple):
    """The M windows that one class's first stage passes, best first."""

    places: np.ndarray
    scores: np.ndarray
    windows: np.ndarray  # M×4 frame pixels


class Cascade:
    def __init__(
        self, features: Features, background: Background, classes: Sequence[Components], runtime: Runtime
    ) -> None:
        # Repeating filters gives every class as many, so that one reduction serves them all.
        most = max(len(components.means) for components in classes)
        filters = [components.filters(background) for components in classes]
        weights = np.concatenate([np.resize(w, (most, w.shape[1])) for w, _ in filters])
        biases = np.concatenate([np.resize(b, most) for _, b in filters])
        graph = Graph()
        responses = graph.op("Add", features.correlate(graph, weights), biases[:, None])
        by_class = graph.op("Reshape", responses, [len(classes), most, -1])
        scores = graph.op("ReduceMax", by_class, axes=[1], keepdims=0)
        best = graph.multi_op("TopK", 2, scores, graph.input("most", [1], np.int64), sorted=0)
        self._session = runtime.session(graph.serialise(scores, *best), heavy=True)
        self._classes = classes
        self._places_a_window = max(components.places_a_window for components in classes)

    def scores(self, scan: Scan) -> np.ndarray:
        """The best component's score, for each of C classes at each of N places: C×N."""
        return self._session.run(None, {"cells": scan.cells, "most": np.array([1])})[0]

    def top(self, scan: Scan, class_indices: Sequence[int], top_w: int) -> dict[int, Passed]:
        """The best `top_w` distinct windows of each class that has any above its floor."""
        most = np.array([min(self._places_a_window * top_w, len(scan))])
        _, best_scores, best_places = self._session.run(None, {"cells": scan.cells, "most": most})
        floors = [own.floor if index in class_indices else np.inf for index, own in enumerate(self._classes)]
        above = best_scores > np.array(floors)[:, None]
        places, scores, counts = best_places[above], best_scores[above], above.sum(1)
        windows, starts = scan.windows(places), counts.cumsum() - counts
        passed = {}
        for index in np.flatnonzero(counts).tolist():
            components, own = self._classes[index], slice(starts[index], starts[index] + counts[index])
            allowed = min(top_w, components.most_windows or top_w)
            kept = own.start + suppress(windows[own], scores[own], components.same_window, allowed)
            passed[index] = Passed(places[kept], scores[kept], windows[kept])
        return passed
