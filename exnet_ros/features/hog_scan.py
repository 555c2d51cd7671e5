"""One frame's HOG features: the pyramid for the first stage, and resampled windows for the rest."""

import cv2
import numpy as np

from exnet_ros.boxes import centres, extents
from exnet_ros.features.hog import CHANNELS, HogFeatures, HogGrid
from exnet_ros.features.hog_kernels import hog, resample
from exnet_ros.features.hog_pyramid import OVERHANG, draw_sheet, lay_out, resized

REFINE_LIMIT = 0.3  # box sizes that one refiner may move a side


class Octaves:
    """A frame and its halvings, from which windows are resampled without aliasing."""

    def __init__(self, bgr: np.ndarray) -> None:
        self.planes = np.stack(cv2.split(bgr))
        self._halvings = [self.planes]
        while min((last := self._halvings[-1]).shape[1:]) >= 32:
            self._halvings.append(resized(last, last.shape[2] // 2, last.shape[1] // 2))

    def cells(self, boxes: np.ndarray, grid: HogGrid) -> np.ndarray:
        """The features of M×4 boxes, M×31×rows×columns."""
        regions, height, width = (
            grid.around(boxes.astype(float)),
            grid.rows * grid.cell,
            grid.columns * grid.cell,
        )
        shrinking = np.maximum(extents(regions) / [width, height], 1)
        octaves = np.minimum(np.log2(shrinking).mean(1) + 0.25, len(self._halvings) - 1).astype(int)
        features = np.empty((len(boxes), CHANNELS, grid.rows, grid.columns), np.float32)
        for octave in set(octaves.tolist()):
            planes, members = self._halvings[octave], octaves == octave
            scale = np.tile(np.divide(planes.shape, self.planes.shape)[:0:-1], 2)
            features[members] = hog(resample(planes, regions[members] * scale, height, width), grid.cell)
        return features

    def descriptors(self, boxes: np.ndarray, grid: HogGrid) -> np.ndarray:
        """The same as M×D vectors."""
        return self.cells(boxes, grid).reshape(len(boxes), CHANNELS * grid.rows * grid.columns)


def refined(boxes: np.ndarray, descriptors: np.ndarray, refiner: np.ndarray) -> np.ndarray:
    # einsum, because BLAS would start threads that nobody asked for.
    moves = np.einsum("md,sd->ms", descriptors, refiner[:, :-1]) + refiner[:, -1]
    return boxes + moves.clip(-REFINE_LIMIT, REFINE_LIMIT) * np.tile(extents(boxes), 2)


class HogScanner:
    def __init__(self, features: HogFeatures) -> None:
        self._features = features
        # Compiles the kernels, or reads them from numba's cache, before a first frame waits for them.
        self.scan(np.zeros((8, 8, 3), np.uint8)).detail(np.array([[0, 0, 8, 8]]))

    def scan(self, bgr: np.ndarray) -> "HogScan":
        return HogScan(self._features, bgr)


class HogScan:
    """A place is a cell of the pyramid's sheet, and the top left cell of its window."""

    def __init__(self, features: HogFeatures, bgr: np.ndarray) -> None:
        self.bgr, self._features, self._octaves = bgr, features, Octaves(bgr)
        self._layout = lay_out(features, bgr.shape[1::-1])
        self.cells = draw_sheet(self._octaves.planes, features, self._layout)

    def __len__(self) -> int:
        return self._layout.owners.size

    def windows(self, places: np.ndarray) -> np.ndarray:
        layout, window = self._layout, self._features.window
        rows, columns = np.divmod(places, layout.owners.shape[1])
        levels = layout.owners[rows, columns]
        corners = np.column_stack([columns, rows]) - layout.corners[levels] + window.margin
        return np.hstack([corners, corners + window.inner]) * np.tile(layout.steps[levels], 2)

    def locate(self, boxes: np.ndarray) -> np.ndarray:
        layout, window = self._layout, self._features.window
        misfit = np.log(np.maximum(extents(boxes), 1)[:, None] / (layout.steps * window.inner))
        levels, span = (misfit**2).sum(2).argmin(1), np.array([window.columns, window.rows])
        corners = (centres(boxes) / layout.steps[levels] - span / 2).round()
        corners = corners.clip(-OVERHANG, layout.grids[levels] + OVERHANG - span) + layout.corners[levels]
        return (corners[:, 1] * layout.owners.shape[1] + corners[:, 0]).astype(int)

    def vectors(self, places: np.ndarray) -> np.ndarray:
        window, (height, width) = self._features.window, self._layout.owners.shape
        tops, lefts = np.divmod(places[:, None, None], width)
        rows, columns = tops + np.arange(window.rows)[:, None], lefts + np.arange(window.columns)
        cells = self.cells[0][:-1, np.minimum(rows, height - 1), np.minimum(columns, width - 1)]
        return cells.swapaxes(0, 1).reshape(len(places), len(cells) * window.rows * window.columns)

    def describe(self, places: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each refiner but the last moves the window before it is described again."""
        grid, boxes = self._features.descriptor, windows
        descriptors = self._octaves.descriptors(boxes, grid)
        for number, refiner in enumerate(self._features.refiners):
            descriptors = self._octaves.descriptors(boxes, grid) if number else descriptors
            boxes = refined(boxes, descriptors, refiner)
        return descriptors, boxes

    def detail(self, boxes: np.ndarray) -> np.ndarray:
        grid = self._features.descriptor.doubled()
        cells, margin = self._octaves.cells(boxes, grid), round(grid.margin)
        return cells[:, :, margin : grid.rows - margin, margin : grid.columns - margin]
