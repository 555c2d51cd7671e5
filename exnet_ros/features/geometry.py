"""The learned features' geometry, shared by training and by the ONNX graphs."""

import numpy as np

CELL = 8  # network pixels a cell of the fine map
COARSE_CELL = 32  # and of the coarse map
FRAME_SCALE = 0.75  # network pixels a frame pixel
LARGEST_OBJECT = 256  # network pixels; a larger object is found in a smaller copy of the frame
UNIT_BOX = 32.0  # network pixels; box sizes are logarithms of this unit

# Where a window is sampled, in shares of its width and height. The fine grid includes the
# edges, because those tell where the box should move.
FINE_GRID = np.linspace(0, 1, 5, dtype=np.float32)
COARSE_GRID = np.array([0.25, 0.75], np.float32)
