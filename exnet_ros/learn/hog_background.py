"""Stationary background statistics of HOG cells (Hariharan et al., as both papers use them).

The covariance of two cells depends only on their offset, so one table serves every window size.
"""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft

from exnet_ros.errors import DatasetError
from exnet_ros.features.hog import CHANNELS, MIRRORED, HogGrid
from exnet_ros.features.hog_scan import Octaves
from exnet_ros.files import atomic_path
from exnet_ros.model.contents import Background

CELL_SIZES = (4, 8)
REACH = 16  # cells; further apart they count as independent
TILE = 32  # cells a side of the samples


@dataclass(frozen=True, eq=False)
class Stationary:
    """The statistics of cells of one size, with C channels."""

    mean: np.ndarray  # C
    covariances: np.ndarray  # [REACH + dy, REACH + dx, c, d]: of channel c here and d at that offset

    def window(self, rows: int, columns: int, shrinkage: float) -> Background:
        """The statistics of vectors that run by channel, row, then column."""
        padded = np.pad(self.covariances, [(0, 1), (0, 1), (0, 0), (0, 0)])
        offsets = (np.subtract.outer(*[along.ravel()] * 2).T for along in np.indices((rows, columns)))
        down, across = (np.where(np.abs(offset) <= REACH, offset + REACH, -1) for offset in offsets)
        size = len(self.mean) * rows * columns
        covariance = padded[down, across].transpose(2, 0, 3, 1).reshape(size, size)
        return Background(np.repeat(self.mean, rows * columns), covariance, shrinkage)

    def principal_channels(self, count: int) -> np.ndarray:
        """31×count: the mixtures of channels that vary most."""
        return np.linalg.eigh(self.covariances[REACH, REACH])[1][:, : -count - 1 : -1].copy()

    def projected(self, basis: np.ndarray) -> "Stationary":
        return Stationary(self.mean @ basis, basis.T @ self.covariances @ basis)


def measure_background(pictures: Iterable[np.ndarray], rng: np.random.Generator) -> dict[int, Stationary]:
    """The statistics of each cell size, from random tiles of BGR pictures and their mirror images."""
    tiles: dict[int, list[np.ndarray]] = {cell: [] for cell in CELL_SIZES}
    for bgr in pictures:
        octaves, size = Octaves(bgr), np.array(bgr.shape[1::-1])
        for cell, own in tiles.items():
            step = cell * 2 ** rng.uniform(-0.5, np.clip(np.log2(size.min() / cell / REACH), 0, 1.5))
            columns, rows = np.clip(size // step, 1, TILE).astype(int).tolist()
            corner = rng.random(2) * (size - [columns * step, rows * step])
            box = np.r_[corner, corner + [columns * step, rows * step]]
            own.append(octaves.cells(box[None], HogGrid(rows, columns, cell).widened())[0, :, 1:-1, 1:-1])
    return {cell: _autocovariance(own) for cell, own in tiles.items()}


def _autocovariance(tiles: list[np.ndarray]) -> Stationary:
    """From C×h×w tiles. In the Fourier domain all offsets cost one product."""
    mean = np.concatenate([tile.reshape(CHANNELS, -1) for tile in tiles], axis=1).mean(1, dtype=float)
    mean = ((mean + mean[MIRRORED]) / 2).astype(np.float32)
    shape = (TILE + REACH, TILE + REACH)
    power = 0.0
    for start in range(0, len(tiles), 64):
        # The extra channel of ones counts the pairs of cells at each offset.
        centred = (np.r_[t - mean[:, None, None], np.ones_like(t[:1])] for t in tiles[start : start + 64])
        spectra = np.stack([fft.rfft2(tile, shape) for tile in centred]).transpose(2, 3, 0, 1).copy()
        power += spectra.conj().swapaxes(2, 3) @ spectra
    offsets = np.arange(-REACH, REACH + 1)
    sums = fft.irfft2(power, shape, axes=(0, 1))[np.ix_(offsets, offsets)]
    covariances = sums[..., :-1, :-1] / np.maximum(sums[..., -1:, -1:], 1)
    flipped = covariances[:, ::-1][:, :, MIRRORED][..., MIRRORED]
    return Stationary(mean, ((covariances + flipped) / 2).astype(np.float32))


def save_background(statistics: dict[int, Stationary], path: Path) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        own = [statistics[cell] for cell in CELL_SIZES]
        np.savez(file, means=[s.mean for s in own], covariances=[s.covariances for s in own])


def load_background(path: Path) -> dict[int, Stationary]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            means = arrays["means"].reshape(len(CELL_SIZES), CHANNELS)
            tables = arrays["covariances"].reshape(len(CELL_SIZES), *[2 * REACH + 1] * 2, CHANNELS, CHANNELS)
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise DatasetError(f"{path} is damaged, or does not hold HOG background statistics") from error
    return dict(zip(CELL_SIZES, map(Stationary, means, tables), strict=True))
