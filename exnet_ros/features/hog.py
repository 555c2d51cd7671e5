"""HOG features: what a model file keeps of them."""

from dataclasses import dataclass, replace

import numpy as np

from exnet_ros.boxes import extents
from exnet_ros.features.base import Scanner
from exnet_ros.runtime import Graph, Runtime

CHANNELS = 31  # 18 directed orientations, 9 undirected ones, 4 gradient energies
# The channel that each one becomes in a mirror image.
MIRRORED = np.r_[(9 - np.arange(18)) % 18, 18 + (9 - np.arange(9)) % 9, 28, 27, 30, 29]
NO_WINDOW = -1e4  # added to the response of a place whose window would span two levels


@dataclass(frozen=True)
class HogGrid:
    """The cells that a box of any size and shape is stretched over."""

    rows: int
    columns: int
    cell: int  # pixels a side
    margin: float = 0.0  # cells on each side that lie outside the box

    @property
    def inner(self) -> np.ndarray:
        """The box's own width and height in cells."""
        return np.array([self.columns, self.rows]) - 2 * self.margin

    def around(self, boxes: np.ndarray) -> np.ndarray:
        """M×4 boxes with their margins."""
        reach = self.margin * extents(boxes) / self.inner
        return boxes + np.hstack([-reach, reach])

    def doubled(self) -> "HogGrid":
        """The same pixels at twice the resolution."""
        return HogGrid(2 * self.rows, 2 * self.columns, self.cell // 2, 2 * self.margin)

    def widened(self) -> "HogGrid":
        """With one more ring of cells."""
        return replace(self, rows=self.rows + 2, columns=self.columns + 2, margin=self.margin + 1)


@dataclass(frozen=True, eq=False)
class HogFeatures:
    """One window on a pyramid for each shape of box. A vector runs by channel, row, then column."""

    window: HogGrid  # of the first stage
    descriptor: HogGrid  # of the exemplars
    aspects: tuple[float, ...]  # box widths over heights; the frame is stretched once for each
    min_height: float  # frame pixels: the height of the first level's boxes
    levels: int  # an octave
    basis: np.ndarray  # 31×C: the first stage sees C mixtures of the channels
    # Each is 4×(D + 1), and takes a descriptor and a 1 to a better box, in box widths and heights.
    refiners: tuple[np.ndarray, ...] = ()
    max_height: float | None = None  # of the last level's boxes; None goes on to the whole frame

    @property
    def kind(self) -> str:
        return "hog"

    def scanner(self, runtime: Runtime) -> Scanner:
        from exnet_ros.features.hog_scan import HogScanner  # numba takes a while to import

        return HogScanner(self)

    def correlate(self, graph: Graph, filters: np.ndarray) -> str:
        rows, columns = self.window.rows, self.window.columns
        weights = np.zeros((len(filters), self.basis.shape[1] + 1, rows, columns))
        weights[:, :-1] = filters.reshape(len(filters), -1, rows, columns)
        weights[:, -1, 0, 0] = NO_WINDOW  # the sheet's last plane marks those places
        cells = graph.input("cells", [1, weights.shape[1], "rows", "columns"])
        responses = graph.op("Conv", cells, weights, pads=[0, 0, rows - 1, columns - 1])
        return graph.op("Reshape", responses, [len(filters), -1])

    def mirror(self, vectors: np.ndarray) -> np.ndarray:
        """The M×F first-stage vectors that the mirror images of these would have."""
        cells = vectors.reshape(len(vectors), -1, self.window.rows, self.window.columns)[..., ::-1]
        flip = self.basis.T @ self.basis[MIRRORED]
        return np.einsum("dc,mcyx->mdyx", flip, cells).reshape(len(vectors), -1)
