"""Fit the first stage: the background of places, and each class's LDA components."""

from collections.abc import Sequence

import numpy as np

from exnet_ros.boxes import extents
from exnet_ros.errors import DatasetError
from exnet_ros.features.base import Features, Scanner
from exnet_ros.learn.background import Moments
from exnet_ros.learn.components import fit_components
from exnet_ros.learn.mining import SMALLEST_OBJECT
from exnet_ros.learn.recipe import Recipe
from exnet_ros.learn.shots import Shot, pictures
from exnet_ros.model.contents import ClassModel, Model, Rehearsal
from exnet_ros.runtime import Runtime

LEAST_OBJECTS = 3
PLACES_A_SHOT = 400  # for the background statistics


def fit_first_stage(
    features: Features,
    shots: Sequence[Shot],
    names: Sequence[str],
    recipe: Recipe,
    runtime: Runtime,
    rng: np.random.Generator,
) -> Model:
    """A model that can propose windows, and has no exemplars yet."""
    moments, positives = survey(features.scanner(runtime), shots, names, rng)
    background = moments.background(recipe.cell_shrinkage)
    classes = tuple(
        ClassModel(name, fit_components(positives[name], background, recipe.components, recipe.floor, rng))
        for name in names
    )
    return Model(features, background, background, classes, Rehearsal(np.empty((0, 0)), np.empty(0, str)))


def survey(
    scanner: Scanner, shots: Sequence[Shot], names: Sequence[str], rng: np.random.Generator
) -> tuple[Moments, dict[str, np.ndarray]]:
    """First-stage vectors: the moments of random places, and those of each named class's objects."""
    moments, vectors, labels = Moments(), [], []
    for shot, bgr in pictures(shots, "components"):
        scan = scanner.scan(bgr)
        moments.add(scan.vectors(rng.integers(len(scan), size=PLACES_A_SHOT)))
        large = extents(shot.frame.boxes)[:, 1] >= SMALLEST_OBJECT
        vectors.append(scan.vectors(scan.locate(shot.shown(shot.frame.boxes[large], bgr.shape[1]))))
        labels.append(shot.frame.labels[large])
    positives = {name: np.concatenate(vectors)[np.concatenate(labels) == name] for name in names}
    for name, own in positives.items():
        if len(own) < LEAST_OBJECTS:
            raise DatasetError(
                f"the class {name!r} has too few boxes of at least {SMALLEST_OBJECT} pixels' height to "
                "learn from: label more, or leave it out with --classes"
            )
    return moments, positives
