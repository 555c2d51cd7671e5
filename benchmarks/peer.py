"""YOLOX-nano, the detector that this one is measured against, behind the same `detect` call."""

from pathlib import Path

import cv2
import numpy as np
import onnx

from exnet_ros import Detections
from exnet_ros.boxes import centres, clip, coverage, suppress
from exnet_ros.runtime import Runtime

# COCO's class numbers. It has no cyclist: that is a person over a bicycle or motorcycle.
CLASSES = {0: "pedestrian", 1: "mount", 2: "car", 3: "mount", 5: "truck", 7: "truck"}
STRIDES = (8, 16, 32)


class Peer:
    """Runs at the frame's own size times `scale`, padded to a multiple of 32."""

    def __init__(self, path: Path, min_score: float, threads: int = 1, scale: float = 1.0) -> None:
        self._graph, self._runtime = onnx.load(path), Runtime(threads)
        self._min_score, self._scale = min_score, scale
        self._by_size: dict[tuple[int, int], tuple] = {}

    def _prepared(self, height: int, width: int) -> tuple:
        """A session with a fixed input size, which is the peer's fastest form, and its grid."""
        if (height, width) not in self._by_size:
            graph = self._graph.graph
            graph.input[0].type.tensor_type.shape.dim[2].dim_value = height
            graph.input[0].type.tensor_type.shape.dim[3].dim_value = width
            graph.output[0].type.tensor_type.ClearField("shape")
            del graph.value_info[:]
            cells = [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
            session = self._runtime.session(self._graph.SerializeToString(), heavy=True)
            self._by_size[height, width] = session, np.array(cells, float)
        return self._by_size[height, width]

    def detect(self, bgr: np.ndarray) -> Detections:
        small = bgr if self._scale == 1 else cv2.resize(bgr, None, fx=self._scale, fy=self._scale)
        padded = cv2.copyMakeBorder(
            small, 0, -small.shape[0] % 32, 0, -small.shape[1] % 32, cv2.BORDER_CONSTANT, value=(114,) * 3
        )
        session, cells = self._prepared(*padded.shape[:2])
        blob = padded.transpose(2, 0, 1)[None].astype(np.float32, order="C")
        output = session.run(None, {session.get_inputs()[0].name: blob})[0][0]

        likely = output[:, 4] >= self._min_score
        output, cells = output[likely], cells[likely]
        centre, size = (output[:, :2] + cells[:, :2]) * cells[:, 2:], np.exp(output[:, 2:4]) * cells[:, 2:]
        boxes = clip(np.hstack([centre - size / 2, centre + size / 2]) / self._scale, *bgr.shape[1::-1])
        by_class = output[:, 4:5] * output[:, 5:][:, list(CLASSES)]
        rows, columns = np.nonzero(by_class >= self._min_score)
        found = Detections(boxes[rows], by_class[rows, columns], np.array([*CLASSES.values()])[columns])
        apart = np.unique(found.labels, return_inverse=True)[1][:, None] * 1e5
        return _with_cyclists(found[suppress(found.boxes + apart, found.scores, 0.45)])


def _with_cyclists(found: Detections) -> Detections:
    """Join people to the two-wheelers under them. The likelier the two-wheeler, the less a pedestrian."""
    people, mounts = found[found.labels == "pedestrian"], found[found.labels == "mount"]
    above = centres(people.boxes)[:, 1:] < centres(mounts.boxes)[:, 1]
    riding = above & (coverage(people.boxes, mounts.boxes) > 0.2)
    person, mount = np.nonzero(riding)
    pairs = np.stack([people.boxes[person], mounts.boxes[mount]])
    boxes = np.hstack([pairs.min(0)[:, :2], pairs.max(0)[:, 2:]])
    scores = np.sqrt(people.scores[person] * mounts.scores[mount])
    kept = suppress(boxes, scores, 0.45)
    walking = people.scores * (1 - (riding * mounts.scores).max(1, initial=0))
    vehicles = found[np.isin(found.labels, ["car", "truck"])]
    return Detections(
        np.r_[vehicles.boxes, people.boxes, boxes[kept]],
        np.r_[vehicles.scores, walking, scores[kept]],
        np.r_[vehicles.labels, people.labels, np.full(len(kept), "cyclist")],
    )
