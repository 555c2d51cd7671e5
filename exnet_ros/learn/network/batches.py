"""Training batches: mosaics of tiles, with a target for every cell.

Tiles are joined so that most cells see picture and not padding around them, as in a whole frame.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from exnet_ros.boxes import centres, extents
from exnet_ros.datasets import LabelledFrame, LabelledSet
from exnet_ros.features.geometry import CELL
from exnet_ros.learn.augment import vary_camera
from exnet_ros.learn.network.tiles import Tile, cut_tile
from exnet_ros.sources.images import read_image

WIDTH, HEIGHT = 384, 256
MOSAICS_A_BATCH = 4
# Decoding a frame costs a third of training on a tile, so a round of batches shares its frames.
BATCHES_A_ROUND, TILES_A_FRAME = 20, 3
BACKGROUND_SHARE = 0.2
WHOLE_SHARE = 0.08  # of mosaics are one tile, which has room for a near vehicle
SMALLEST_ANCHOR = 20  # frame pixels of height


class Batch(NamedTuple):
    """B mosaics of h×w cells, their N objects and K classes."""

    pictures: Tensor  # B×H×W×3 uint8
    owners: Tensor  # B×hw: the object that a cell should find, or -1
    known: Tensor  # B×hw×K: whether a cell without an object of the class counts against it
    mosaics: Tensor  # N: which mosaic holds the object
    boxes: Tensor  # N×4
    classes: Tensor  # N
    alphas: Tensor  # N
    sizes: Tensor  # N×3


class Rounds(Dataset[list[Batch]]):
    """Round i is a function of the seed and i alone, so that a resumed run sees the same data."""

    def __init__(
        self, sets: Sequence[LabelledSet], shares: Sequence[float], classes: Sequence[str], seed: int
    ) -> None:
        self._classes, self._seed = list(classes), seed
        self._frames = [(frame, np.isin(classes, s.complete_classes)) for s in sets for frame in s.frames]
        self._anchor_weights, odds = [], []
        for labelled, share in zip(sets, shares, strict=True):
            weights = _anchor_weights(labelled)
            self._anchor_weights += weights
            # The exponent keeps a few crowded frames from taking over.
            frame_odds = np.power([w.sum() for w in weights], 0.75) + 0.3
            odds.append(share * frame_odds / frame_odds.sum())
        self._odds = np.concatenate(odds) / sum(shares)

    def __getitem__(self, index: int) -> list[Batch]:
        rng = np.random.default_rng([self._seed, index])
        layouts = [_layout(rng) for _ in range(BATCHES_A_ROUND * MOSAICS_A_BATCH)]
        places = [place for layout in layouts for place in layout]
        tiles = dict(self._tiles(places, rng))
        numbers = iter(range(len(places)))
        mosaics = [[(place, *tiles[next(numbers)]) for place in layout] for layout in layouts]
        return [
            self._batch(mosaics[i : i + MOSAICS_A_BATCH]) for i in range(0, len(mosaics), MOSAICS_A_BATCH)
        ]

    def _tiles(
        self, places: list[np.ndarray], rng: np.random.Generator
    ) -> Iterator[tuple[int, tuple[Tile, np.ndarray]]]:
        for group in np.array_split(rng.permutation(len(places)), len(places) // TILES_A_FRAME):
            chosen = rng.choice(len(self._frames), p=self._odds)
            (frame, complete), weights = self._frames[chosen], self._anchor_weights[chosen]
            bgr = read_image(frame.image)
            for number in group:
                anchored = weights.any() and rng.random() > BACKGROUND_SHARE
                anchor = int(rng.choice(len(weights), p=weights / weights.sum())) if anchored else None
                tile = cut_tile(frame, bgr, anchor, extents(places[number][None])[0], rng)
                tile.picture[:] = vary_camera(tile.picture, rng)
                yield number, (tile, complete)

    def _batch(self, mosaics: list[list[tuple[np.ndarray, Tile, np.ndarray]]]) -> Batch:
        pictures = np.empty((len(mosaics), HEIGHT, WIDTH, 3), np.uint8)
        owners = np.empty((len(mosaics), HEIGHT // CELL, WIDTH // CELL), np.int64)
        known = np.empty((*owners.shape, len(self._classes)), bool)
        objects, count = [], 0
        for number, mosaic in enumerate(mosaics):
            for place, tile, complete in mosaic:
                left, top, right, bottom = place
                pictures[number, top:bottom, left:right] = tile.picture
                cells = number, slice(top // CELL, bottom // CELL), slice(left // CELL, right // CELL)
                tile_owners, unknown = _cell_targets(tile)
                owners[cells] = np.where(tile_owners < 0, -1, tile_owners + count)
                known[cells] = ~unknown[..., None] & complete
                count += len(tile.boxes)
                classes = np.array([self._classes.index(label) for label in tile.labels], np.int64)
                boxes = tile.boxes + [left, top, left, top]
                objects.append((np.full(len(boxes), number), boxes, classes, tile.alphas, tile.sizes))
        columns: list[np.ndarray] = [
            pictures,
            owners.reshape(len(mosaics), -1),
            known.reshape(len(mosaics), -1, known.shape[-1]),
        ]
        columns += [np.concatenate(column) for column in zip(*objects, strict=True)]
        return Batch(*(torch.from_numpy(c.astype(np.float32) if c.dtype == float else c) for c in columns))


def _anchor_weights(labelled: LabelledSet) -> list[np.ndarray]:
    """How often each object is a tile's subject: more often if its class is rare."""
    counts = Counter(label for frame in labelled.frames for label in frame.labels)
    commonest = max(counts.values(), default=1)
    weight = {name: min((commonest / n) ** 0.9, 8) for name, n in counts.items()}

    def weigh(frame: LabelledFrame) -> np.ndarray:
        width, height = extents(frame.boxes).T
        return (
            np.array([weight[label] for label in frame.labels]) * (height >= SMALLEST_ANCHOR) * (width >= 2)
        )

    return [weigh(frame) for frame in labelled.frames]


def _layout(rng: np.random.Generator) -> list[np.ndarray]:
    """Split a mosaic into two columns, and most columns into two tiles, on cell borders."""
    if rng.random() < WHOLE_SHARE:
        return [np.array([0, 0, WIDTH, HEIGHT])]
    middle = CELL * rng.integers(15, WIDTH // CELL - 14)
    places = []
    for left, right in ((0, middle), (middle, WIDTH)):
        rows = (
            [0, HEIGHT] if rng.random() < 0.25 else [0, CELL * rng.integers(11, HEIGHT // CELL - 10), HEIGHT]
        )
        places += [np.array([left, top, right, bottom]) for top, bottom in zip(rows, rows[1:], strict=False)]
    return places


def _cell_targets(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's owner (an object whose centre is near, or -1), and whether it is unknown."""
    height, width = tile.picture.shape[:2]
    points = (
        np.stack(np.meshgrid(np.arange(0, width, CELL), np.arange(0, height, CELL)), -1)[:, :, None]
        + CELL / 2
    )
    margin = CELL / 2
    inside = (points > tile.unknown[:, :2] - margin) & (points < tile.unknown[:, 2:] + margin)
    reach = np.clip(0.22 * extents(tile.boxes), 0.85 * CELL, 2.2 * CELL)
    distances = np.linalg.norm((points - centres(tile.boxes)) / reach, axis=-1)
    nobody = np.ones((*points.shape[:2], 1))
    return np.concatenate([nobody, distances], -1).argmin(-1) - 1, inside.all(-1).any(-1)
