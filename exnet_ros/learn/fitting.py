"""From features and labelled frames to a model: background, components, exemplars, calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exnet_ros.boxes import extents
from exnet_ros.errors import DatasetError
from exnet_ros.features.base import Features, Scanner
from exnet_ros.learn import exemplars
from exnet_ros.learn.background import Moments
from exnet_ros.learn.calibration import calibrate
from exnet_ros.learn.components import fit_components
from exnet_ros.learn.hinge import Fit, Samples, fit_hinge, masked_sums
from exnet_ros.learn.mining import SMALLEST_OBJECT, Windows, mine
from exnet_ros.learn.projection import widened_projection
from exnet_ros.learn.rehearsal import choose_rehearsal, gather_sundries
from exnet_ros.learn.shots import Shot, pictures
from exnet_ros.model.contents import Background, Bank, ClassModel, Model, Rehearsal
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.runtime import Runtime
from exnet_ros.settings import Settings

LEAST_OBJECTS = 3
MANY_OBJECTS = 3000  # a projection would learn fewer by heart
PLACES_A_SHOT = 400  # for the background statistics


@dataclass(frozen=True)
class Recipe:
    """The settings of a fit."""

    components: int = 3  # a class, at most
    floor: float = 0.4
    cell_shrinkage: float = 1e-5
    window_shrinkage: float = 0.1
    most_exemplars: int = 1024  # a class, before L1 silences some
    occluded: bool = True  # whether occluded objects may be exemplars
    steps: int = 1500
    sparsity: float = 2e-5
    reach: float = 0.05
    object_shares: tuple[float, ...] = (0.2,)  # of a batch; see `_fit_graded`
    most_gain: float = np.inf
    most_widening: float = np.inf
    # The hinge trusts exemplars as far as they deserve on training frames, which is too far on new ones.
    extra_first_weight: float = 0.0
    own_rank: int = 0  # dimensions that a class with many objects learns through its exemplars
    component_shots: int = 1200
    top_w: int = Settings.top_w
    sundry_shots: int = 200
    rehearsal: int = 5000


# Bounded exemplars score as well as free ones, and stay near what they fire on, so they vote better.
LEARNED_RECIPE = Recipe(
    floor=0.35,
    sparsity=1e-6,
    most_exemplars=1536,
    object_shares=(0.04, 0.4),
    most_gain=3,
    most_widening=0.1,
    own_rank=32,
    extra_first_weight=0.3,
)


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
    """The mean of one fit for each object share, each on its own part of the exemplars.

    A hinge ranks windows only near its boundary. With few objects in a batch that lies between
    tight and loose boxes, and no exemplar fires on a faint object. With many it lies between faint
    objects and background, and all boxes on a clear object score alike.
    """
    shares = recipe.object_shares[-len(keys) :]
    a, b, shared = np.zeros(len(keys), np.float32), np.zeros(len(keys), np.float32), np.zeros(2)
    for index, share in enumerate(shares):
        own = slice(index, None, len(shares))
        fit = fit_hinge(
            keys[own],
            groups[own],
            samples,
            rng,
            recipe.steps,
            recipe.sparsity,
            recipe.reach,
            share,
            most_gain=recipe.most_gain,
            most_widening=recipe.most_widening,
        )
        a[own], b[own] = fit.a / len(shares), fit.b / len(shares)
        shared += np.array([fit.c, fit.first_weight]) / len(shares)
    return Fit(a, b, *shared.tolist())
