"""Learn from a user's labelled frames, with the features frozen: a new class, or more of an old one."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from exnet_ros.boxes import clip, extents
from exnet_ros.errors import DatasetError
from exnet_ros.learn import exemplars
from exnet_ros.learn.calibration import calibrate
from exnet_ros.learn.hinge import Correction, Samples, fit_hinge, masked_sums
from exnet_ros.learn.mining import Windows
from exnet_ros.learn.shots import Shot
from exnet_ros.model.contents import Bank, ClassModel, Exemplars, Model, unit

MOST_EXEMPLARS = 600  # a class and lesson
THUMBNAIL_SIDE = 96
STEPS = 300
WIDEST_REACH, NARROWEST_REACH = 0.4, 0.85  # bounds of a correcting exemplar's threshold, as cosines
SAME_KIND = 0.85  # cosine between two classes' mean descriptors


def learn_new_class(
    model: Model,
    class_model: ClassModel,
    windows: Windows | None,
    shots: Sequence[Shot],
    rng: np.random.Generator,
) -> ClassModel:
    """Give a class that has only its first stage a bank, in the space of the whole descriptor."""
    if windows is None or not len(chosen := exemplars.choose_exemplars(windows, shots, MOST_EXEMPLARS, rng)):
        raise DatasetError(
            f"no window fits any box of {class_model.name!r}: label more, or clearer, examples"
        )
    members = _taught(model, chosen, shots)
    background = model.space(class_model).window_background
    keys = exemplars.whiten(members.vectors, background, None)
    groups = exemplars.group_numbers(shots)[chosen.shots]
    windows = exemplars.usable(windows)
    own = exemplars.as_samples(windows, shots, background, None)
    own = own._replace(first=np.zeros_like(own.first))  # which the kept windows lack
    strangers = _strangers(model, class_model, keys)
    fit = fit_hinge(
        keys, groups, _joined(own, strangers), rng, STEPS, sparsity=0, reach=0.6, object_share=0.05
    )
    scores, stranger_scores = (masked_sums(keys, groups, each, fit) + fit.c for each in (own, strangers))
    slope, intercept = calibrate(windows, scores, stranger_scores)
    bank = _active(Bank(members, None, fit.a, fit.b))
    return replace(class_model, banks=(bank,), c=fit.c, slope=slope, intercept=intercept)


def learn_more(
    model: Model,
    class_model: ClassModel,
    windows: Windows,
    shots: Sequence[Shot],
    rng: np.random.Generator,
) -> ClassModel:
    """Add the objects that a class doubts, and the false alarms that it believes.

    The old exemplars stay as they are, and the kept windows hold the new ones off them.
    """
    windows = exemplars.usable(windows)
    scores = windows.scores
    # A class with voters loses every object that none of them resembles, so a lesson never adds the first.
    doubts = windows[(scores < 1) & class_model.has_voters]
    doubted = exemplars.choose_exemplars(doubts, shots, MOST_EXEMPLARS // 2, rng)
    wrong = np.flatnonzero((windows.overlaps < 0.3) & (scores > -1))
    believed = windows[wrong[np.argsort(-scores[wrong])][: MOST_EXEMPLARS // 2]]
    chosen = Windows.join([doubted, replace(believed, objects=np.full(len(believed), -1))])
    if not len(chosen):
        return class_model

    members, against = _taught(model, chosen, shots), chosen.objects < 0
    background = model.space(class_model).window_background
    keys = exemplars.whiten(members.vectors, background, None)
    own = exemplars.as_samples(windows, shots, background, None)._replace(fixed=scores)
    # Each window counts twice: as a new frame's would, and with its own exemplar, so that it is put right.
    own, kept = _joined(own, own._replace(groups=np.full(len(windows), -1))), rehearsed(model, class_model)
    samples = _joined(kept, *[own] * (len(kept.targets) // len(own.targets) + 1))  # a small lesson is heard
    thresholds = np.where(
        against, clearance(keys, samples, objects=True), clearance(keys, samples, objects=False)
    )
    groups, correction = exemplars.group_numbers(shots)[chosen.shots], Correction(1 - 2 * against, thresholds)
    fit = fit_hinge(keys, groups, samples, rng, STEPS, sparsity=1e-5, correction=correction)
    both = Bank(members, None, fit.a, fit.b)
    banks = (_active(both[~against]), replace(_active(both[against]), against=True))
    return replace(class_model, banks=class_model.banks + tuple(bank for bank in banks if len(bank.a)))


def clearance(keys: np.ndarray, samples: Samples, objects: bool) -> np.ndarray:
    """For each key, the similarity from which it fires on none of the objects, or of the background."""
    others = samples.queries[samples.targets > 0.5 if objects else samples.targets == 0]
    return (others @ keys.T).max(0, initial=WIDEST_REACH).clip(max=NARROWEST_REACH)


def rehearsed(model: Model, class_model: ClassModel) -> Samples:
    """The model's kept windows and the class's taught objects, each right on its margin, so that
    any push the wrong way costs.
    """
    space = model.space(class_model)
    taught = [b.exemplars.vectors for b in class_model.banks if b.projection is None and not b.against]
    descriptors = np.concatenate([space.rehearsal.descriptors, *taught]).astype(np.float32)
    targets = np.ones(len(descriptors), np.float32)
    targets[: len(space.rehearsal.labels)] = space.rehearsal.labels == class_model.name
    queries = exemplars.whiten(descriptors, space.window_background, None)
    return Samples(queries, np.full(len(targets), -1), targets, np.zeros_like(targets), 2 * targets - 1)


def _strangers(model: Model, class_model: ClassModel, keys: np.ndarray) -> Samples:
    """The kept windows that do not show a new class, which the model may know under another name."""
    kept, labels = rehearsed(model, class_model), model.space(class_model).rehearsal.labels
    likeness = {name: unit(kept.queries[labels == name].mean(0)) @ unit(keys.mean(0)) for name in set(labels)}
    namesakes = [
        class_model.name,
        *(name for name, cosine in likeness.items() if name and cosine > SAME_KIND),
    ]
    strangers = Samples(*(column[~np.isin(labels, namesakes)] for column in kept))
    return strangers._replace(fixed=np.zeros_like(strangers.fixed))


def _joined(*samples: Samples) -> Samples:
    return Samples(*(np.concatenate(column) for column in zip(*samples, strict=True)))


def _active(bank: Bank) -> Bank:
    return bank[bank.a > 0.01 * bank.a.max(initial=0)]


def next_id(model: Model) -> int:
    """An id that neither an exemplar of the model has, nor one that it forgot."""
    ids = [int(bank.exemplars.ids.max()) for class_model in model.classes for bank in class_model.banks]
    return max([*ids, *model.card.get("forgotten", [])], default=-1) + 1


def _taught(model: Model, chosen: Windows, shots: Sequence[Shot]) -> Exemplars:
    thumbnails = [b""] * len(chosen)
    for number in set(chosen.shots.tolist()):
        bgr = shots[number].picture()
        for row in np.flatnonzero(chosen.shots == number):
            thumbnails[row] = thumbnail(bgr, chosen.boxes[row])
    return replace(
        exemplars.as_exemplars(chosen, shots, None, next_id(model)), thumbnails=np.array(thumbnails)
    )


def thumbnail(bgr: np.ndarray, box: np.ndarray) -> bytes:
    """A small JPEG file of a box that overlaps the picture."""
    height, width = bgr.shape[:2]
    whole = np.r_[np.floor(box[:2]).clip(max=[width - 1, height - 1]), np.ceil(box[2:]).clip(min=1)]
    left, top, right, bottom = whole = clip(whole, width, height).astype(int)
    extent = extents(whole[None])[0]
    size = np.ceil(extent * min(THUMBNAIL_SIDE / extent.max(), 1)).astype(int).tolist()
    small = cv2.resize(bgr[top:bottom, left:right], size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
