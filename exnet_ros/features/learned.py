"""Learned features: a convolutional map of the frame, and of small copies for large objects."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from onnxruntime import InferenceSession

from exnet_ros.boxes import centres, extents
from exnet_ros.features.geometry import (
    CELL,
    COARSE_CELL,
    DETAIL_GRID,
    FRAME_SCALE,
    LARGEST_OBJECT,
    LEVEL_STEP,
    OFFSET_STEP,
    UNIT_BOX,
    grid_points,
)
from exnet_ros.runtime import Graph, Runtime

SMALLEST_IN_COPY = 36  # network pixels
HIGHLIGHTS, MOST_GAIN = 200, 4.0  # what the brightest hundredth of a dim frame is raised to, and the limit


@dataclass(frozen=True, eq=False)
class LearnedFeatures:
    """Two ONNX graphs, which `exnet_ros.learn.network.export` writes and describes."""

    maps_graph: bytes
    describe_graph: bytes
    frame_scale: float = FRAME_SCALE

    @property
    def kind(self) -> str:
        return "learned"

    def scanner(self, runtime: Runtime) -> "LearnedScanner":
        maps = runtime.session(self.maps_graph, heavy=True)
        return LearnedScanner(maps, runtime.session(self.describe_graph), self.frame_scale)

    def correlate(self, graph: Graph, filters: np.ndarray) -> str:
        return graph.op("Gemm", filters, graph.input("cells", ["places", filters.shape[1]]), transB=1)


@dataclass(frozen=True)
class LearnedScanner:
    maps: InferenceSession
    describer: InferenceSession
    frame_scale: float

    def scan(self, bgr: np.ndarray) -> "LearnedScan":
        frame_size = np.array(bgr.shape[1::-1])
        picture, scale = bgr, self.frame_scale
        outputs: list[list[np.ndarray]] = []
        while True:
            # Stretching to whole cells costs less than padding, and training saw such stretches.
            size = np.maximum((frame_size * scale / COARSE_CELL).round(), 1).astype(int) * COARSE_CELL
            picture = cv2.resize(picture, size.tolist())
            picture = picture if outputs else _brightened(picture)
            # onnxruntime's fast int8 convolution needs channels in fours.
            outputs.append(self.maps.run(None, {"bgra": cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA)[None]}))
            if size.max() <= LARGEST_OBJECT or size.min() == COARSE_CELL:
                return LearnedScan(self.describer, bgr, *zip(*outputs, strict=True))
            picture = cv2.resize(picture, (size // 2).tolist())  # in two steps, so that it does not alias
            scale /= LEVEL_STEP


def _brightened(picture: np.ndarray) -> np.ndarray:
    """Underexposure leaves the int8 layers few steps to work with."""
    counts = np.bincount(picture[::8, ::8].ravel()).cumsum()
    highlights = max(int(counts.searchsorted(0.99 * counts[-1])), 1)
    gain = min(HIGHLIGHTS / highlights, MOST_GAIN)
    return cv2.convertScaleAbs(picture, alpha=gain) if gain > 1 else picture


class _Levels(NamedTuple):
    """A row for each of the L copies of the frame."""

    grids: np.ndarray  # L×2 fine cells across and down
    starts: np.ndarray  # L first places
    scales: np.ndarray  # L×2 network pixels a frame pixel, across and down


class LearnedScan:
    """A place is a cell of one level, and its window is the box that the cell predicts."""

    def __init__(
        self,
        describer: InferenceSession,
        bgr: np.ndarray,
        cells: tuple[np.ndarray, ...],
        offsets: tuple[np.ndarray, ...],
        fine: tuple[np.ndarray, ...],
        coarse: tuple[np.ndarray, ...],
    ) -> None:
        grids = np.array([level.shape[2:0:-1] for level in fine])
        counts = grids.prod(1)
        self._levels = _Levels(grids, counts.cumsum() - counts, grids * CELL / bgr.shape[1::-1])
        self._describer, self._fine, self._coarse = describer, fine, coarse
        self._offsets = np.concatenate(offsets)
        self.bgr, self.cells = bgr, np.concatenate(cells)
        # What looks small in a small copy has a better box one level up, so its evidence is cleared.
        small = self._offsets[counts[0] :, 2:].max(1) < np.log(SMALLEST_IN_COPY / UNIT_BOX)
        self.cells[counts[0] :][small, fine[0].shape[3] :] = 0

    def __len__(self) -> int:
        return len(self.cells)

    def _level_of(self, places: np.ndarray) -> np.ndarray:
        return self._levels.starts.searchsorted(places, side="right") - 1

    def windows(self, places: np.ndarray) -> np.ndarray:
        level, offsets = self._level_of(places), self._offsets[places]
        rows, columns = np.divmod(places - self._levels.starts[level], self._levels.grids[level, 0])
        size = np.exp(offsets[:, 2:].clip(-3, 3)) * UNIT_BOX
        centre = (np.column_stack([columns, rows]) + 0.5) * CELL + offsets[:, :2] * OFFSET_STEP * size
        scales = self._levels.scales[level]
        return np.hstack([(centre - size / 2) / scales, (centre + size / 2) / scales])

    def locate(self, boxes: np.ndarray) -> np.ndarray:
        too_large = (extents(boxes)[:, None] * self._levels.scales[:-1]).max(2) > 0.8 * LARGEST_OBJECT
        level = too_large.sum(1)
        grids = self._levels.grids[level]
        columns, rows = (centres(boxes) * self._levels.scales[level] // CELL).clip(0, grids - 1).astype(int).T
        return self._levels.starts[level] + rows * grids[:, 0] + columns

    def vectors(self, places: np.ndarray) -> np.ndarray:
        return self.cells[places]

    def describe(self, places: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        level = self._level_of(places)
        descriptors = np.empty((len(places), self._describer.get_outputs()[0].shape[1]), np.float32)
        boxes = np.empty((len(places), 4))
        for number in set(level.tolist()):
            members, scale = level == number, np.tile(self._levels.scales[number], 2)
            scaled = (windows[members] * scale).astype(np.float32)
            inputs = {"fine": self._fine[number], "coarse": self._coarse[number], "windows": scaled}
            descriptors[members], refined = self._describer.run(None, inputs)
            boxes[members] = refined / scale
        return descriptors, boxes

    def detail(self, boxes: np.ndarray) -> np.ndarray:
        shifts = (grid_points(DETAIL_GRID) - 0.5) * extents(boxes)[:, None]
        cells = self.cells[self.locate((boxes[:, None] + np.tile(shifts, 2)).reshape(-1, 4))]
        return cells.reshape(len(boxes), len(DETAIL_GRID), len(DETAIL_GRID), -1).transpose(0, 3, 1, 2)
