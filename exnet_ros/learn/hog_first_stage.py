"""A HOG model's windows, box refiners and LDA components, all from resampled objects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import solve

from exnet_ros.boxes import centres, extents
from exnet_ros.errors import DatasetError
from exnet_ros.features.hog import HogFeatures, HogGrid
from exnet_ros.features.hog_scan import Octaves
from exnet_ros.learn.components import SAME_FILTER, fit_components
from exnet_ros.learn.first_stage import LEAST_OBJECTS
from exnet_ros.learn.hog_background import Stationary
from exnet_ros.learn.hog_recipe import HogRecipe
from exnet_ros.learn.mining import SMALLEST_OBJECT
from exnet_ros.learn.shots import Shot, pictures
from exnet_ros.model.contents import Background, ClassModel, Components, Model, Rehearsal, unit

CELL_SHRINKAGE, WINDOW_SHRINKAGE = 0.1, 0.3
FLOOR = 0.2
SAME_WINDOW, PLACES_A_WINDOW = 0.6, 16  # refiners make up for windows that lie further apart
SAME_OBJECT = 0.4
ASPECT_STEP = 1.5  # between two stretchings of the frame
JITTER = 0.12  # box sizes by which the first refiner's examples are off; each further one has half
REFINER_EXAMPLES = 16_000
RIDGE = 0.005


def clear_objects(shot: Shot, names: Sequence[str]) -> np.ndarray:
    """Which objects of a shot have a box that shows mostly the object itself."""
    frame = shot.frame
    is_large = extents(frame.boxes)[:, 1] >= SMALLEST_OBJECT
    return np.isin(frame.labels, names) & is_large & (frame.occlusion != 2) & (frame.truncation <= 0.5)


def choose_windows(
    shots: Sequence[Shot],
    names: Sequence[str],
    statistics: dict[int, Stationary],
    recipe: HogRecipe,
    crops: bool,
) -> HogFeatures:
    """Features that fit the shapes and sizes of the objects."""
    sizes = np.concatenate([extents(shot.frame.boxes)[clear_objects(shot, names)] for shot in shots])
    labels = np.concatenate([shot.frame.labels[clear_objects(shot, names)] for shot in shots])
    for name in names:
        if (clear := np.count_nonzero(labels == name)) < LEAST_OBJECTS:
            raise DatasetError(
                f"the class {name!r} has too few clear boxes of at least {SMALLEST_OBJECT} pixels' height, "
                f"{clear} where {LEAST_OBJECTS} are needed: label more, or leave it out with --classes"
            )
    logs = np.log(sizes[:, 0] / sizes[:, 1]).clip(-2, 2)
    spans = [np.quantile(logs[labels == name], [0.1, 0.9]) for name in names]
    low, high = np.min(spans), np.max(spans)
    count = recipe.aspects or int(np.clip(round((high - low) / np.log(ASPECT_STEP)), 1, 5))
    aspects = np.exp(low + (np.arange(count) + 0.5) / count * (high - low))

    def grid(cells: int, cell: int, margin: float) -> HogGrid:
        rows = round(np.sqrt(cells / np.exp((low + high) / 2)))
        return HogGrid(rows + round(2 * margin), round(cells / rows) + round(2 * margin), cell, margin)

    # A crop shows nothing beyond its box. 65 cells are Kuang's 13×5 for UIUC's 100×40 pixels.
    window, descriptor = (grid(65, 8, 0),) * 2 if crops else (grid(40, 4, 0.5), grid(48, 8, 1))
    usual = 0.8 * sizes[:, 1].min() if crops else max(np.quantile(sizes[:, 1], 0.2), 4 * window.inner[1])
    basis = statistics[window.cell].principal_channels(recipe.channels)
    return HogFeatures(
        window, descriptor, tuple(aspects.tolist()), float(recipe.min_height or usual), recipe.levels, basis
    )


def fit_first_stage(
    features: HogFeatures,
    shots: Sequence[Shot],
    names: Sequence[str],
    statistics: dict[int, Stationary],
    recipe: HogRecipe,
    rng: np.random.Generator,
) -> Model:
    """A model that scores with its components alone."""
    shots = [shot for shot in shots if clear_objects(shot, names).any()]
    repeats = int(np.clip(REFINER_EXAMPLES // sum(clear_objects(s, names).sum() for s in shots), 1, 30))
    positives, labels = [], []
    examples: list[list[np.ndarray]] = [[] for _ in range(recipe.refiners)]
    for shot, bgr in pictures(shots, "components"):
        octaves, clear = Octaves(bgr), clear_objects(shot, names)
        boxes = shot.shown(shot.frame.boxes[clear], bgr.shape[1])
        cells = octaves.cells(boxes, features.window.widened())[:, :, 1:-1, 1:-1]
        positives.append(np.einsum("cd,mcyx->mdyx", features.basis, cells).reshape(len(boxes), -1))
        labels.append(shot.frame.labels[clear])
        truth = np.repeat(boxes, repeats, axis=0)
        for number, own in enumerate(examples):
            windows = jittered(truth, JITTER / 2**number, rng)
            moves = (truth - windows) / np.tile(extents(windows), 2)
            own.append(
                np.hstack([octaves.descriptors(windows, features.descriptor), moves], dtype=np.float16)
            )
    features = replace(features, refiners=tuple(_fit_refiner(np.concatenate(own)) for own in examples))

    cell_background, window_background = backgrounds(features, statistics)
    vectors, classes = np.concatenate(positives), []
    for name in names:
        own = vectors[np.concatenate(labels) == name]
        components = mirrored_components(own, features, cell_background, recipe.components, rng)
        classes.append(ClassModel(name, components, first_weight=2.0))
    rehearsal = Rehearsal(np.empty((0, len(window_background.mean)), np.float16), np.empty(0, str))
    return Model(
        features, cell_background, window_background, tuple(classes), rehearsal, same_object=SAME_OBJECT
    )


def backgrounds(features: HogFeatures, statistics: dict[int, Stationary]) -> tuple[Background, Background]:
    """Those of the first stage's vectors and of the descriptors."""
    window, descriptor = features.window, features.descriptor
    return (
        statistics[window.cell].projected(features.basis).window(window.rows, window.columns, CELL_SHRINKAGE),
        statistics[descriptor.cell].window(descriptor.rows, descriptor.columns, WINDOW_SHRINKAGE),
    )


def jittered(boxes: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    shift, zoom = rng.normal(0, spread, (2, len(boxes), 2))
    centre, half = centres(boxes) + 0.7 * shift * extents(boxes), np.exp(1.2 * zoom) * extents(boxes) / 2
    return np.hstack([centre - half, centre + half])


def _fit_refiner(examples: np.ndarray) -> np.ndarray:
    """Ridge regression, from rows of a descriptor and the four moves that it needs."""
    mean = examples.mean(0, dtype=np.float32)
    centred = examples - mean
    products = centred.T @ centred
    gram = products[:-4, :-4] + (RIDGE * len(examples) + 30) * np.eye(len(mean) - 4, dtype=np.float32)
    weights = solve(gram, products[:-4, -4:], assume_a="pos").T
    return np.column_stack([weights, mean[-4:] - weights @ mean[:-4]])


def mirrored_components(
    positives: np.ndarray, features: HogFeatures, background: Background, count: int, rng: np.random.Generator
) -> Components:
    """Cluster objects that were turned to face one way, then add each cluster's mirror image (Kuang §4)."""
    whitener, mirrors = background.whitener(), features.mirror(positives)
    asymmetry = (positives - mirrors) @ whitener
    facing = asymmetry @ np.linalg.eigh(asymmetry.T @ asymmetry)[1][:, -1] > 0
    one_way = np.where(facing[:, None], positives, mirrors)
    half = fit_components(one_way, background, (count + 1) // 2, FLOOR, rng)

    means = np.concatenate([half.means, features.mirror(half.means)])
    directions = unit((means - background.mean) @ whitener)
    is_new = ~np.triu(directions @ directions.T > SAME_FILTER, 1).any(0)
    # One component has to serve both ways, and is then Tsuchiya's single LDA.
    means = means.mean(0, keepdims=True) if count == 1 else means[is_new][:count]
    return Components(means, np.resize(half.gains, len(means)), FLOOR, SAME_WINDOW, PLACES_A_WINDOW)
