"""A class's worst misses and false alarms, each with its explanation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exnet_ros.boxes import extents, iou
from exnet_ros.datasets.labelled import LabelledSet
from exnet_ros.detections import Detections
from exnet_ros.detector import Detector
from exnet_ros.evaluate import ClassScore
from exnet_ros.explanation import Explanation
from exnet_ros.render.pictures import Crop, close_up
from exnet_ros.render.terms import OUTCOMES
from exnet_ros.sources.images import read_image

WORST = 6
TOUCHES = 0.2  # IoU from which a false alarm is taken to be about a labelled object


@dataclass(frozen=True, eq=False)
class Mistake:
    file_name: str
    box: np.ndarray  # the missed label, or the false detection
    truth: np.ndarray | None  # the labelled box that it concerns
    cause: str
    crop: Crop
    explanation: Explanation | None  # None for a class that the detector does not look for


def worst_misses(
    score: ClassScore, labelled: LabelledSet, detector: Detector, min_iou: float
) -> list[Mistake]:
    """The tallest objects, and so the nearest, that the detector does not find at its `min_score`."""
    matches = score.matches
    too_weak = matches.hits & (matches.scores < detector.settings.min_score)
    missed = np.vstack([matches.missed, np.column_stack([matches.frames, matches.objects])[too_weak]])
    boxes = np.array([labelled.frames[frame].boxes[row] for frame, row in missed]).reshape(-1, 4)
    mistakes = []
    for index in np.argsort(-extents(boxes)[:, 1], kind="stable")[:WORST]:
        image, box = labelled.frames[missed[index, 0]].image, boxes[index]
        bgr = read_image(image)
        searched = np.array([detector.settings.roi or (0, 0, *bgr.shape[1::-1])])
        is_searched = iou(box[None], searched).item() > 0
        answers = detector.explain_box(bgr, box.tolist()) if is_searched else []
        own = next((answer for answer in answers if answer.label == score.label), None)
        cause = _why_missed(own, answers, box, min_iou) if is_searched else "outside the searched region"
        mistakes.append(Mistake(image.name, box, box, cause, close_up(bgr, box), own))
    return mistakes


def worst_false_alarms(
    score: ClassScore, labelled: LabelledSet, found: Sequence[Detections], detector: Detector, min_iou: float
) -> list[Mistake]:
    """The false alarms with the highest scores."""
    matches, mistakes = score.matches, []
    for index in np.flatnonzero(~matches.hits)[:WORST]:
        frame = labelled.frames[matches.frames[index]]
        box, bgr = found[matches.frames[index]].boxes[matches.detections[index]], read_image(frame.image)
        again, explanations = detector.with_settings(min_score=0.99 * float(matches.scores[index])).explain(
            bgr
        )
        is_same = iou(box[None], again.boxes)[0] * (again.labels == score.label)
        explanation = explanations[is_same.argmax()] if is_same.any() else None

        overlaps = iou(box[None], frame.boxes)[0]
        truth, cause = None, "nothing is labelled here"
        if overlaps.max(initial=0) >= TOUCHES:
            truth, label = frame.boxes[overlaps.argmax()], frame.labels[overlaps.argmax()]
            cause = _loose(overlaps.max(), min_iou) if label == score.label else f"labelled {label}"
        mistakes.append(Mistake(frame.image.name, box, truth, cause, close_up(bgr, box), explanation))
    return mistakes


def _why_missed(own: Explanation | None, answers: list[Explanation], box: np.ndarray, min_iou: float) -> str:
    if own is None:
        return "the detector does not look for this class"
    if own.outcome == "detected":
        return _loose(iou(box[None], np.array([own.box])).item(), min_iou)
    return f"found as {answers[0].label}" if answers[0].outcome == "detected" else OUTCOMES[own.outcome]


def _loose(overlap: float, min_iou: float) -> str:
    if overlap > min_iou:
        return "detections and objects do not pair up"
    return f"loose box: IoU {np.floor(100 * overlap) / 100:.2f}, needs {min_iou}"
