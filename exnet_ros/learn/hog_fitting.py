"""From labelled frames to a HOG model: background, first stage, exemplars, parts."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from exnet_ros.datasets import LabelledSet
from exnet_ros.errors import DatasetError
from exnet_ros.features.hog import HogFeatures
from exnet_ros.learn import exemplars
from exnet_ros.learn.calibration import calibrate
from exnet_ros.learn.hog_background import Stationary, measure_background
from exnet_ros.learn.hog_first_stage import choose_windows, fit_first_stage
from exnet_ros.learn.hog_recipe import MOST_CLASS_FRAMES, HogRecipe
from exnet_ros.learn.hog_scenes import is_crop_set, stage
from exnet_ros.learn.mining import Windows, mine
from exnet_ros.learn.parts import PATCH_SHRINKAGE, Pooled, pool_parts, with_parts
from exnet_ros.learn.projection import fit_projection
from exnet_ros.learn.recipe import Recipe
from exnet_ros.learn.rehearsal import choose_rehearsal, gather_sundries
from exnet_ros.learn.second_stage import fit_network
from exnet_ros.learn.shots import Shot, draw_shots, pictures
from exnet_ros.model.contents import Background, ClassModel, Model, Scorer
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.runtime import Runtime

BACKGROUND_FRAMES = 500
SHOWING_SHARE = 0.75  # of the shots have an object, where there are more frames than are used
SUNDRY_SHOTS, REHEARSAL = 60, 1000
HINGE_STEPS = 600
# A learned projection knows the training windows too well, so the hinge sees no use in the first stage.
FIRST_WEIGHT_BESIDE_PROJECTION = 5.0
LEAST_TO_PROJECT = 1000  # objects; a projection would learn fewer by heart


class Mined(NamedTuple):
    """A first stage, and what it passes on the training frames. Any second stage starts from this."""

    model: Model
    shots: list[Shot]
    windows: dict[str, Windows]
    statistics: dict[int, Stationary]


def training_background(sets: Sequence[LabelledSet], rng: np.random.Generator) -> dict[int, Stationary]:
    """The statistics of the training frames themselves; in a set of crops, of those without an object."""
    shots = [
        Shot(labelled, frame)
        for labelled, crops in zip(sets, map(is_crop_set, sets), strict=True)
        for frame in [f for f in labelled.frames if not (crops and len(f.boxes))] or labelled.frames
    ]
    chosen = [shots[index] for index in np.resize(rng.permutation(len(shots)), BACKGROUND_FRAMES)]
    return measure_background((bgr for _, bgr in pictures(chosen, "background")), rng)


def mine_hog(
    sets: Sequence[LabelledSet],
    names: Sequence[str],
    statistics: dict[int, Stationary],
    recipe: HogRecipe,
    runtime: Runtime,
    rng: np.random.Generator,
) -> Mined:
    every = draw_shots(sets, [1] * len(sets), 2 * len(sets) * max(len(s.frames) for s in sets), 0, rng)
    shows = np.array([np.isin(shot.frame.labels, names).any() for shot in every])
    turns = np.where(shows, shows.cumsum() / SHOWING_SHARE, (~shows).cumsum() / (1 - SHOWING_SHARE))
    count = min(recipe.hog_frames, MOST_CLASS_FRAMES // len(names))
    shots = [every[index] for index in np.sort(np.argsort(turns)[:count])]
    crops = all(map(is_crop_set, sets))
    features = choose_windows(shots, names, statistics, recipe, crops)
    shots = stage(shots, rng) if crops else shots
    model = fit_first_stage(features, shots, names, statistics, recipe, rng)
    windows = mine(Pipeline(model, runtime), shots, names, Recipe.top_w)
    for name in names:
        if name not in windows or not len(exemplars.best_windows(windows[name])):
            raise DatasetError(
                f"no window fits any box of the class {name!r}: lower --min-height, or label more"
            )
    return Mined(model, shots, windows, statistics)


def finish_hog(mined: Mined, recipe: HogRecipe, runtime: Runtime, rng: np.random.Generator) -> Model:
    """Give each class the scorer and the parts that `recipe` asks for."""
    model, classes = mined.model, []
    for index in range(len(model.classes)):
        class_model = fit_scorer(mined, index, recipe, rng)
        if recipe.parts:
            class_model = with_parts(class_model, hog_parts(mined, index, recipe.parts, runtime, rng))
        classes.append(class_model)
    scanner = model.features.scanner(runtime)
    sundries = gather_sundries(scanner, mined.shots, list(mined.windows), SUNDRY_SHOTS, rng)
    rehearsal = choose_rehearsal(list(mined.windows.values()), sundries, REHEARSAL, rng)
    return replace(model, classes=tuple(classes), rehearsal=rehearsal, card=asdict(recipe))


def fit_scorer(
    mined: Mined,
    index: int,
    recipe: HogRecipe,
    rng: np.random.Generator,
    projection: np.ndarray | None = None,
) -> ClassModel:
    """One class with its exemplars. A `projection` saves learning one."""
    class_model, background = mined.model.classes[index], mined.model.window_background
    windows = mined.windows[class_model.name]
    if recipe.scorer == "none":
        slope, intercept = calibrate(windows, class_model.c + class_model.first_weight * windows.first)
        return replace(class_model, slope=slope, intercept=intercept)
    if recipe.rank and projection is None and len(exemplars.best_windows(windows)) >= LEAST_TO_PROJECT:
        projection = fit_projection(windows, mined.shots, background, recipe.rank, rng)
    shared = Recipe(most_exemplars=recipe.most_exemplars, steps=HINGE_STEPS, occluded=recipe.occluded)
    if projection is not None:
        shared = replace(shared, extra_first_weight=FIRST_WEIGHT_BESIDE_PROJECTION)
    first_id = index * recipe.most_exemplars
    class_model = fit_network(
        class_model, windows, mined.shots, background, projection, first_id, shared, rng
    )
    class_model = replace(class_model, binned_vote=recipe.vote == "bins")
    return class_model if recipe.scorer == "en" else rescored(class_model, recipe.scorer, mined)


def rescored(class_model: ClassModel, scorer: Scorer, mined: Mined) -> ClassModel:
    """LDA or ELDA on the exemplars of a fitted network (Tsuchiya eq. 8), with no first-stage term."""
    bank, background = class_model.banks[0], mined.model.window_background
    windows = exemplars.usable(mined.windows[class_model.name])
    windows = windows[windows.shots <= windows.shots[min(16_000, len(windows) - 1)]]
    samples = exemplars.as_samples(windows, mined.shots, background, bank.projection)
    similarities = samples.queries @ exemplars.whiten(bank.exemplars.vectors, background, bank.projection).T
    numbers = exemplars.group_numbers(mined.shots)
    group_of = {(s.set.name, s.frame.image.name): n for s, n in zip(mined.shots, numbers, strict=True)}
    groups = [group_of[key] for key in zip(bank.exemplars.sets, bank.exemplars.frames, strict=True)]
    raw = (
        similarities.mean(1)
        if scorer == "lda"
        else (similarities * (samples.groups[:, None] != groups)).max(1)
    )
    # To the network's scale, on which background is near -1 and an object near 1.
    typical, usual = np.average(raw, weights=samples.targets), np.median(raw)
    scale = float(2 / max(typical - usual, 1e-3))
    slope, intercept = calibrate(windows, scale * (raw - usual) - 1)
    a = np.full_like(bank.a, scale / len(bank.a) if scorer == "lda" else scale)
    banks = (replace(bank, a=a, b=np.zeros_like(a), scorer=scorer),)
    c = float(-1 - scale * usual)
    return replace(class_model, banks=banks, c=c, first_weight=0.0, slope=slope, intercept=intercept)


def hog_parts(mined: Mined, index: int, most: int, runtime: Runtime, rng: np.random.Generator) -> Pooled:
    features = mined.model.features
    assert isinstance(features, HogFeatures)

    def patch_background(side: int) -> Background:
        return mined.statistics[features.descriptor.doubled().cell].window(side, side, PATCH_SHRINKAGE)

    windows = mined.windows[mined.model.classes[index].name]
    return pool_parts(features.scanner(runtime), windows, mined.shots, most, runtime, rng, patch_background)
