"""The learned features' geometry, shared by training and by the ONNX graphs."""

import numpy as np

PIXEL_ZERO, PIXEL_STEP = 114, 1 / 58  # a network sees (BGR - zero) × step
CELL = 8  # network pixels a cell of the fine map
COARSE_CELL = 32  # and of the coarse map
FRAME_SCALE = 0.75  # network pixels a frame pixel
LARGEST_OBJECT = 256  # network pixels; a larger object is found in a smaller copy of the frame
LEVEL_STEP = 4  # how many times smaller each copy is
UNIT_BOX = 32.0  # network pixels; box sizes are logarithms of this unit
OFFSET_STEP = 0.25  # box sizes that a unit of a cell's offset moves its box
REFINE_STEP, REFINE_LIMIT = 0.1, 0.45  # likewise for a side of a described window, and its limit

# Where a window is sampled, in shares of its width and height. The fine grid includes the
# edges, because those tell where the box should move.
FINE_GRID = np.linspace(0, 1, 5, dtype=np.float32)
COARSE_GRID = np.array([0.25, 0.75], np.float32)
DETAIL_GRID = np.linspace(0.05, 0.95, 6, dtype=np.float32)  # for parts


def grid_points(grid: np.ndarray) -> np.ndarray:
    """A grid's points, row by row, as (x, y) shares of a window."""
    return np.stack(np.meshgrid(grid, grid), -1).reshape(-1, 2)
