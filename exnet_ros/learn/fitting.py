"""From features and labelled frames to a model: background, components, exemplars, calibration."""

from collections.abc import Sequence

import numpy as np

from exnet_ros.features.base import Features
from exnet_ros.learn.first_stage import fit_first_stage
from exnet_ros.learn.mining import mine
from exnet_ros.learn.recipe import Recipe
from exnet_ros.learn.rehearsal import gather_sundries
from exnet_ros.learn.second_stage import fit_second_stage
from exnet_ros.learn.shots import Shot
from exnet_ros.model.contents import Model
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.runtime import Runtime


def fit_model(
    features: Features,
    projection: np.ndarray | None,
    shots: Sequence[Shot],
    names: Sequence[str],
    recipe: Recipe,
    runtime: Runtime,
    rng: np.random.Generator,
) -> Model:
    """Fit every stage after the features, for the classes in `names`."""
    model = fit_first_stage(features, shots[: recipe.component_shots], names, recipe, runtime, rng)
    pipeline = Pipeline(model, runtime)
    windows = mine(pipeline, shots, names, recipe.top_w)
    sundries = gather_sundries(pipeline.scanner, shots, names, recipe.sundry_shots, rng)
    return fit_second_stage(model, windows, sundries, projection, shots, recipe, rng)
