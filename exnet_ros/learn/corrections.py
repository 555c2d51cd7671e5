"""Changes to a model that need no labelled set: a false alarm, forgetting, and new background."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import logit

from exnet_ros.boxes import iou
from exnet_ros.detector import Detector
from exnet_ros.errors import SettingError
from exnet_ros.learn import exemplars
from exnet_ros.learn.background import Moments
from exnet_ros.learn.fitting import PLACES_A_SHOT
from exnet_ros.learn.lessons import clearance, next_id, rehearsed, thumbnail
from exnet_ros.model.contents import Background, Bank, Components, Exemplars, Model
from exnet_ros.runtime import Runtime
from exnet_ros.sources.images import read_image

QUIET = 0.05  # the probability that a false alarm is pushed under
NEARBY = 0.3  # IoU from which a window belongs to the false alarm
NEXT_FRAME = 0.35  # how far from its threshold to a perfect match the exemplar has its full effect
USER_SHARE = 0.5  # of the new background statistics; a few frames alone would miss too much


def unlearn_false_alarm(detector: Detector, image: Path, box: Sequence[float]) -> Model:
    """Add the windows at `box` as exemplars against each class that believes in them.

    Each reaches as far as it can without touching the true objects that the model keeps.
    """
    model, bgr = detector.model, read_image(image)
    everything = detector.with_settings(classes=(), roi=None)
    everything.explain_box(bgr, box)  # refuses a box that is malformed or outside the frame
    for own, verdict in everything.trace(bgr).judged:
        wrong = (iou(np.array([box], float), own.boxes)[0] > NEARBY) & (verdict.probabilities > QUIET)
        if not wrong.any():
            continue
        class_model = model.classes[own.class_index]
        background = model.space(class_model).window_background
        vector = np.average(own.descriptors[wrong], 0, verdict.probabilities[wrong])[None].astype(np.float16)
        key = exemplars.whiten(vector.astype(np.float32), background, None)
        windows = exemplars.whiten(own.descriptors[wrong], background, None)
        (threshold,) = clearance(key, rehearsed(model, class_model), objects=True)
        excess = verdict.scores[wrong] - (logit(QUIET) - class_model.intercept) / class_model.slope
        margins = np.maximum(windows @ key[0] - threshold, 0.1 * (1 - threshold))
        a = np.array([(excess / (NEXT_FRAME * margins)).max()], np.float32)
        member = _false_alarm(next_id(model), vector, image, np.array(box, np.float32), bgr)
        bank = Bank(member, None, a, -a * np.float32(threshold), against=True)
        classes = list(model.classes)
        classes[own.class_index] = replace(class_model, banks=(*class_model.banks, bank))
        model = replace(model, classes=tuple(classes))
    if model is detector.model:
        raise SettingError(
            f"the model finds nothing at {list(box)} in {image}, so there is nothing to unlearn"
        )
    return model


def _false_alarm(number: int, vector: np.ndarray, image: Path, box: np.ndarray, bgr: np.ndarray) -> Exemplars:
    return Exemplars(
        ids=np.array([number]),
        vectors=vector,
        sets=np.array([image.absolute().parent.name]),
        frames=np.array([image.name]),
        boxes=box[None],
        mirrored=np.zeros(1, bool),
        alphas=np.full(1, np.nan, np.float32),
        sizes=np.full((1, 3), np.nan, np.float32),
        offsets=np.zeros((1, 4), np.float32),
        model_labelled=np.zeros(1, bool),
        thumbnails=np.array([thumbnail(bgr, box)]),
    )


def forget_exemplars(model: Model, ids: Collection[int]) -> Model:
    """Remove exemplars, with their thumbnails. A class that has none left in its favour goes too."""
    present = {number for c in model.classes for bank in c.banks for number in bank.exemplars.ids.tolist()}
    if unknown := sorted({*ids} - present):
        raise SettingError(f"the model has no exemplar with the id {unknown[0]}")
    classes = []
    for class_model in model.classes:
        banks = [bank[~np.isin(bank.exemplars.ids, list(ids))] for bank in class_model.banks]
        if any(len(bank.a) and not bank.against for bank in banks):
            classes.append(replace(class_model, banks=tuple(bank for bank in banks if len(bank.a))))
    if not classes:
        raise SettingError("forgetting these exemplars would leave the model with no class")
    forgotten = sorted({*model.card.get("forgotten", []), *map(int, ids)})
    return replace(model, classes=tuple(classes), card=model.card | {"forgotten": forgotten})


def adapt_background(model: Model, frames: Iterable[np.ndarray], rng: np.random.Generator) -> Model:
    """Mix the first stage's background statistics with those of a user's unlabelled frames."""
    scanner, moments, old = model.features.scanner(Runtime()), Moments(), model.cell_background
    for bgr in frames:
        scan = scanner.scan(bgr)
        moments.add(scan.vectors(rng.integers(len(scan), size=PLACES_A_SHOT)))
    user = moments.background(old.shrinkage)
    shift = user.mean - old.mean
    covariance = old.covariance + USER_SHARE * (
        user.covariance - old.covariance + (1 - USER_SHARE) * np.outer(shift, shift)
    )
    new = Background(old.mean + USER_SHARE * shift, covariance, old.shrinkage)
    classes = tuple(replace(c, components=_rescaled(c.components, old, new)) for c in model.classes)
    return replace(model, cell_background=new, classes=classes)


def _rescaled(components: Components, old: Background, new: Background) -> Components:
    """Gains under which each component's own mean scores what it did, so that the floor still fits."""

    def own_scores(background: Background) -> np.ndarray:
        weights, biases = components.filters(background)
        return (weights * components.means).sum(1) + biases

    return replace(components, gains=components.gains * own_scores(old) / own_scores(new))
