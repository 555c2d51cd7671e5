"""Changes to a model that need no labelled set: a false alarm, forgetting, and new background."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.special import logit

from exnet_ros.boxes import iou
from exnet_ros.detector import Detector
from exnet_ros.errors import SettingError
from exnet_ros.learn import exemplars
from exnet_ros.learn.background import Moments
from exnet_ros.learn.first_stage import PLACES_A_SHOT
from exnet_ros.learn.lessons import clearance, next_id, rehearsed, thumbnail
from exnet_ros.model.contents import Background, Bank, Components, Exemplars, Model
from exnet_ros.model.reasons import checked_box
from exnet_ros.runtime import Runtime
from exnet_ros.sources.images import read_image

QUIET = 0.05  # the probability that a false alarm is pushed under
NEARBY = 0.3  # IoU from which a window belongs to the false alarm
NEXT_FRAME = 0.4  # how far from its threshold to a perfect match the exemplar has its full effect
# Zoom, and pixels cut off the top and left. The last three are how the frame's small copy shows the place.
NEXT_VIEWS = ((1, 0), (1, 4), (0.9, 2), (0.95, 7), (0.85, 0), (0.25, 0), (0.25, 16), (0.3, 8))
USER_SHARE = 0.5  # of the new background statistics; a few frames alone would miss too much


def unlearn_false_alarm(detector: Detector, image: Path, box: Sequence[float]) -> Model:
    """Add the windows at `box` as exemplars against each class that believes in them.

    Each reaches as far as it can without touching the true objects that the model keeps.
    """
    model, bgr = detector.model, read_image(image)
    everything = detector.with_settings(classes=(), roi=None)
    believed = _believed_windows(everything, bgr, checked_box(box, np.array([0, 0, *bgr.shape[1::-1]])))
    if not believed:
        raise SettingError(f"the model finds nothing at {list(box)} in {image}: there is nothing to unlearn")
    for index, windows in believed.items():
        class_model = model.classes[index]
        descriptors, scores = (np.concatenate(column) for column in zip(*windows, strict=True))
        vectors = descriptors.astype(np.float16)
        keys = exemplars.whiten(descriptors, model.space(class_model).window_background, None)
        thresholds = clearance(keys, rehearsed(model, class_model), objects=True).astype(np.float32)
        # The most believed window first; later ones are added only for what is left of their score.
        a, left = (
            np.zeros(len(keys), np.float32),
            scores - (logit(QUIET) - class_model.intercept) / class_model.slope,
        )
        for row in np.argsort(-scores):
            a[row] = max(left[row], 0) / (NEXT_FRAME * (1 - thresholds[row]))
            left -= NEXT_FRAME * a[row] * np.maximum(keys @ keys[row] - thresholds[row], 0)
        members = _false_alarms(next_id(model), vectors[a > 0], image, np.array(box, np.float32), bgr)
        bank = Bank(members, None, a[a > 0], (-a * thresholds)[a > 0], against=True)
        taught = replace(class_model, banks=(*class_model.banks, bank))
        model = replace(model, classes=(*model.classes[:index], taught, *model.classes[index + 1 :]))
    return model


def _believed_windows(
    detector: Detector, bgr: np.ndarray, box: np.ndarray
) -> dict[int, list[tuple[np.ndarray, np.ndarray]]]:
    """By class, descriptors and scores of the windows at `box`, also as the next frames may show it."""
    believed: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    for zoom, cut in NEXT_VIEWS:
        if (min(bgr.shape[:2]) - cut) * zoom < 1:
            continue
        view = cv2.resize(bgr[cut:, cut:], None, fx=zoom, fy=zoom)
        for own, verdict in detector.trace(view).judged:
            wrong = (iou((box[None] - cut) * zoom, own.boxes)[0] > NEARBY) & (verdict.probabilities > QUIET)
            if wrong.any():
                believed.setdefault(own.class_index, []).append(
                    (own.descriptors[wrong], verdict.scores[wrong])
                )
    return believed


def _false_alarms(
    first_id: int, vectors: np.ndarray, image: Path, box: np.ndarray, bgr: np.ndarray
) -> Exemplars:
    count = len(vectors)
    return Exemplars(
        ids=first_id + np.arange(count),
        vectors=vectors,
        sets=np.full(count, image.absolute().parent.name),
        frames=np.full(count, image.name),
        boxes=np.tile(box, (count, 1)),
        mirrored=np.zeros(count, bool),
        alphas=np.full(count, np.nan, np.float32),
        sizes=np.full((count, 3), np.nan, np.float32),
        offsets=np.zeros((count, 4), np.float32),
        model_labelled=np.zeros(count, bool),
        thumbnails=np.full(count, thumbnail(bgr, box)),
    )


def forget_exemplars(model: Model, ids: Collection[int]) -> Model:
    """Remove exemplars, with their thumbnails. A class goes with the last one in its favour."""
    present = {number for c in model.classes for bank in c.banks for number in bank.exemplars.ids.tolist()}
    if unknown := sorted({*ids} - present):
        raise SettingError(f"the model has no exemplar with the id {unknown[0]}")
    classes = []
    for class_model in model.classes:
        banks = [bank[~np.isin(bank.exemplars.ids, list(ids))] for bank in class_model.banks]
        left = replace(class_model, banks=tuple(bank for bank in banks if len(bank.a)))
        if left.has_voters or not class_model.has_voters:
            classes.append(left)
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
