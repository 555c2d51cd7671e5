"""Fit the second stage: each class's exemplars and calibration, from the windows that were mined."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exnet_ros.errors import DatasetError
from exnet_ros.learn import exemplars
from exnet_ros.learn.background import Moments
from exnet_ros.learn.calibration import calibrate
from exnet_ros.learn.hinge import Fit, Samples, fit_hinge, masked_sums
from exnet_ros.learn.mining import Windows
from exnet_ros.learn.projection import widened_projection
from exnet_ros.learn.recipe import Recipe
from exnet_ros.learn.rehearsal import choose_rehearsal
from exnet_ros.learn.shots import Shot
from exnet_ros.model.contents import Background, Bank, ClassModel, Model, Rehearsal

MANY_OBJECTS = 3000  # a projection would learn fewer by heart


def fit_second_stage(
    model: Model,
    windows: dict[str, Windows],
    sundries: Rehearsal,
    projection: np.ndarray | None,
    shots: Sequence[Shot],
    recipe: Recipe,
    rng: np.random.Generator,
) -> Model:
    """Give each class of `model` its exemplars, from the windows that its first stage passes."""
    for class_model in model.classes:
        own = windows.get(class_model.name)
        if own is None or not len(exemplars.best_windows(own)):
            raise DatasetError(
                f"no window fits any box of the class {class_model.name!r}: train for longer or label more"
            )
    moments = Moments()
    for own in windows.values():
        moments.add(own.descriptors[rng.integers(len(own), size=10_000)])
    moments.add(sundries.descriptors)
    background = moments.background(recipe.window_shrinkage)

    classes = []
    for index, class_model in enumerate(model.classes):
        first_id = index * recipe.most_exemplars
        own = windows[class_model.name]
        space = projection
        if recipe.own_rank and projection is not None and len(exemplars.best_windows(own)) >= MANY_OBJECTS:
            space = widened_projection(projection, own, shots, background, recipe.own_rank, rng)
        classes.append(fit_network(class_model, own, shots, background, space, first_id, recipe, rng))
    rehearsal = choose_rehearsal(list(windows.values()), sundries, recipe.rehearsal, rng)
    return replace(model, window_background=background, classes=tuple(classes), rehearsal=rehearsal)


def fit_network(
    class_model: ClassModel,
    windows: Windows,
    shots: Sequence[Shot],
    background: Background,
    projection: np.ndarray | None,
    first_id: int,
    recipe: Recipe,
    rng: np.random.Generator,
) -> ClassModel:
    """Choose, fit and calibrate one class's exemplars."""
    eligible = windows if recipe.occluded else exemplars.unoccluded(windows, shots)
    chosen = exemplars.choose_exemplars(eligible, shots, recipe.most_exemplars, rng)
    if not len(chosen):
        raise DatasetError(f"every object of the class {class_model.name!r} is occluded")
    members = exemplars.as_exemplars(chosen, shots, projection, first_id)
    keys, groups = (
        exemplars.whiten(members.vectors, background, projection),
        exemplars.group_numbers(shots)[chosen.shots],
    )
    members = exemplars.lend_headings(members, keys, members, keys)

    windows = exemplars.usable(windows)
    samples = exemplars.as_samples(windows, shots, background, projection)
    fit = _fit_graded(keys, groups, samples, recipe, rng)
    fit = fit._replace(
        c=fit.c - recipe.extra_first_weight, first_weight=fit.first_weight + recipe.extra_first_weight
    )
    scores = masked_sums(keys, groups, samples, fit) + fit.c + fit.first_weight * windows.first
    slope, intercept = calibrate(windows, scores)
    bank = Bank(members, projection, fit.a, fit.b)[fit.a >= 0.01 * fit.a.max()]
    return replace(
        class_model, banks=(bank,), c=fit.c, first_weight=fit.first_weight, slope=slope, intercept=intercept
    )


def _fit_graded(
    keys: np.ndarray, groups: np.ndarray, samples: Samples, recipe: Recipe, rng: np.random.Generator
) -> Fit:
    """The mean of one fit for each grade, each on its own part of the exemplars.

    A hinge ranks windows only near its boundary. With few objects in a batch that lies between
    tight and loose boxes, and no exemplar fires on a faint object. With many it lies between faint
    objects and background, and all boxes on a clear object score alike.
    """
    grades = recipe.grades[-len(keys) :]
    a, b, shared = np.zeros(len(keys), np.float32), np.zeros(len(keys), np.float32), np.zeros(2)
    for index, (share, reach) in enumerate(grades):
        own = slice(index, None, len(grades))
        fit = fit_hinge(
            keys[own],
            groups[own],
            samples,
            rng,
            recipe.steps,
            recipe.sparsity,
            reach,
            share,
            most_gain=recipe.most_gain,
            most_widening=recipe.most_widening,
        )
        a[own], b[own] = fit.a / len(grades), fit.b / len(grades)
        shared += np.array([fit.c, fit.first_weight]) / len(grades)
    return Fit(a, b, *shared.tolist())
