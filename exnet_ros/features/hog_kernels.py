"""Felzenszwalb's 31 HOG features, and the resampling of windows, as numba kernels.

Pictures are C×H×W uint8 planes. Every loop runs along a row, so that it vectorises.
"""

import numpy as np
from numba import njit

from exnet_ros.features.hog import CHANNELS

f32 = np.float32
_BIN_EDGES = tuple(f32(np.tan(np.radians(angle))) for angle in (10, 30, 50, 70))
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@kernel
def _gradients(planes: np.ndarray, y: int, work: np.ndarray, bins: np.ndarray) -> None:
    """Row y's magnitudes into work[0] and its 18 orientations into `bins`, from the strongest colour."""
    width = planes.shape[2] - 2
    power, across, down = work[0, 1:], work[1, 1:], work[2, 1:]
    power[:] = 0
    for plane in planes:
        left, right, above, below = plane[y], plane[y, 2:], plane[y - 1, 1:], plane[y + 1, 1:]
        for x in range(width):
            dx, dy = f32(right[x]) - f32(left[x]), f32(below[x]) - f32(above[x])
            own, best, best_dx, best_dy = dx * dx + dy * dy, power[x], across[x], down[x]
            across[x] = dx if own > best else best_dx
            down[x] = dy if own > best else best_dy
            power[x] = max(own, best)
    shifted = bins[1:]
    for x in range(width):
        dx, dy, turn = across[x], down[x], f32(0)
        for edge in _BIN_EDGES:
            turn += f32(1) if abs(dy) > edge * abs(dx) else f32(0)
        turn = f32(9) - turn if dx < 0 else turn
        turn = f32(18) - turn if (dy < 0) & (turn > 0) else turn
        shifted[x], power[x] = np.int32(turn), np.sqrt(power[x])


@kernel
def _histograms(planes: np.ndarray, cell: int) -> np.ndarray:
    """(rows + 2)×18×(columns + 2): each pixel votes bilinearly for the four cells around it."""
    height, width = planes.shape[1:]
    stride = width // cell + 2
    sums, row = np.zeros((height // cell + 2, 18 * stride), f32), np.zeros(18 * stride, f32)
    work, bins = np.zeros((3, width), f32), np.zeros(width, np.uint32)
    positions = (np.arange(width) + 0.5) / cell + 0.5
    lefts = positions.astype(np.uint32)
    shares, magnitudes = (positions - lefts).astype(f32), work[0]
    for y in range(1, height - 1):
        _gradients(planes, y, work, bins)
        for x in range(width):
            index, right = np.uint32(bins[x] * stride + lefts[x]), magnitudes[x] * shares[x]
            row[index] += magnitudes[x] - right
            row[np.uint32(index + 1)] += right
        position = (y + 0.5) / cell + 0.5
        upper, lower, share = sums[int(position)], sums[int(position) + 1], f32(position % 1)
        for i in range(len(row)):
            upper[i] += row[i] * (f32(1) - share)
            lower[i] += row[i] * share
            row[i] = 0
    return sums.reshape(-1, 18, stride)


@kernel
def _block_norms(sums: np.ndarray) -> np.ndarray:
    """1 / the gradient energy of each 2×2 block of cells; the outer cells repeat their neighbours."""
    height, _, width = sums.shape
    energy, norms = np.zeros((height, width), f32), np.ones((height, width), f32)
    for y in range(1, height - 1):
        own = energy[y]
        for turn in range(9):
            forward, backward = sums[y, turn], sums[y, turn + 9]
            for x in range(width):
                own[x] += (forward[x] + backward[x]) ** 2
        own[0], own[-1] = own[1], own[-2]
    for y in range(height - 1):
        upper, lower, out = energy[max(y, 1)], energy[min(y + 1, height - 2)], norms[y]
        for x in range(width - 1):
            out[x] = f32(1) / np.sqrt(upper[x] + upper[x + 1] + lower[x] + lower[x + 1] + f32(1e-4))
    return norms


@kernel
def _normalise(sums: np.ndarray, out: np.ndarray) -> None:
    norms, columns, limit = _block_norms(sums), sums.shape[2] - 2, f32(0.2)
    clipped, values = np.empty(columns, f32), np.empty(columns, f32)
    for y in range(len(sums) - 2):
        for block in range(4):
            out[27 + block, y] = 0
        for turn in range(27):
            first, second = sums[y + 1, turn % 18, 1:], sums[y + 1, turn % 9 + 9, 1:]
            undirected = f32(turn >= 18)
            for x in range(columns):
                values[x], clipped[x] = first[x] + undirected * second[x], 0
            for block in range(4):
                norm, energy = norms[y + block // 2, block % 2 :], out[27 + block, y]
                for x in range(columns):
                    value = min(values[x] * norm[x], limit)
                    clipped[x] += value
                    energy[x] += value * (f32(1) - undirected) * f32(0.2357)
            target = out[turn, y]
            for x in range(columns):
                target[x] = f32(0.5) * clipped[x]


@kernel
def hog(pictures: np.ndarray, cell: int) -> np.ndarray:
    """M×C×H×W pictures to M×31×(H / cell)×(W / cell) features. H and W are whole cells."""
    count, _, height, width = pictures.shape
    out = np.empty((count, CHANNELS, height // cell, width // cell), f32)
    for index in range(count):
        _normalise(_histograms(pictures[index], cell), out[index])
    return out


@kernel
def mix_into(cells: np.ndarray, basis: np.ndarray, out: np.ndarray, top: int, left: int) -> None:
    """Write the 31×C `basis`'s mixtures of 31×h×w cells into the first C planes of `out`."""
    for y in range(cells.shape[1]):
        for mixture in range(basis.shape[1]):
            target = out[mixture, top + y, left:]
            for channel in range(CHANNELS):
                source, weight = cells[channel, y], basis[channel, mixture]
                for x in range(len(source)):
                    target[x] += weight * source[x]


@kernel
def _taps(low: float, high: float, count: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For `count` samples from `low` to `high`: the two pixels around each, and the second one's share."""
    positions = np.clip(low + (np.arange(count) + 0.5) * (high - low) / count - 0.5, 0, size - 1)
    before = positions.astype(np.uint32)
    return before, np.minimum(before + 1, size - 1).astype(np.uint32), (positions - before).astype(f32)


@kernel
def resample(planes: np.ndarray, boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """M×C×height×width bilinear crops of M×4 boxes. Beyond the picture its edge repeats."""
    out = np.empty((len(boxes), len(planes), height, width), np.uint8)
    blended = np.empty(planes.shape[2], f32)
    for index, box in enumerate(boxes):
        lefts, rights, across = _taps(box[0], box[2], width, planes.shape[2])
        tops, bottoms, down = _taps(box[1], box[3], height, planes.shape[1])
        start, span = lefts[0], blended[lefts[0] : rights[-1] + 1]
        for channel, plane in enumerate(planes):
            for y in range(height):
                upper, lower, share = plane[tops[y], start:], plane[bottoms[y], start:], down[y]
                for x in range(len(span)):
                    span[x] = f32(upper[x]) + share * (f32(lower[x]) - f32(upper[x])) + f32(0.5)
                row = out[index, channel, y]
                for x in range(width):
                    value = blended[lefts[x]]
                    row[x] = np.int32(value + across[x] * (blended[rights[x]] - value))
    return out
