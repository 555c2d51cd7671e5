"""Average precision and orientation similarity, as KITTI and VOC2007 define them."""

from collections.abc import Sequence

import numpy as np

from exnet_ros.datasets.labelled import LabelledSet
from exnet_ros.detections import Detections
from exnet_ros.evaluate.matching import (
    FALSE_ALARM,
    HIT,
    Contest,
    best_overlap_wins,
    best_score_wins,
    nearest_object,
)
from exnet_ros.evaluate.results import ClassScore, Evaluation, Matches
from exnet_ros.evaluate.rules import RULES, Rule, fitting_rule

KITTI_STEPS = 40


def evaluate(
    labelled: LabelledSet,
    found: Sequence[Detections],
    rule: str | None = None,
    classes: Sequence[str] | None = None,
    max_heading_error: float | None = None,
) -> Evaluation:
    """Score one `Detections` a frame by the "kitti", "bdd" or "voc" rule, or the one that fits.

    `classes` defaults to those that the set labels completely. With `max_heading_error` (radians)
    a hit also needs the right heading, and objects without one count neither way.
    """
    chosen = RULES[rule] if rule else fitting_rule(labelled)
    scores = []
    for label in labelled.complete_classes if classes is None else classes:
        for level in chosen.levels:
            contests = [
                Contest.between(frame, seen, label, level, chosen.min_iou(label), max_heading_error)
                for frame, seen in zip(labelled.frames, found, strict=True)
            ]
            scores.append(_score_class(contests, chosen, label, level.name))
    return Evaluation(chosen, tuple(scores))


def _score_class(contests: list[Contest], rule: Rule, label: str, level: str) -> ClassScore:
    count = sum(int(contest.counted.sum()) for contest in contests)
    matches = _match(contests, rule)
    if not count:
        return ClassScore(label, level, 0, np.nan, np.nan, matches)
    ap, aos = _ap40(contests, matches, count) if rule.metric == "AP40" else _ap11(matches, count)
    has_headings = np.isfinite(matches.heading_errors).any()
    return ClassScore(
        label, level, count, float(100 * ap), float(100 * aos) if has_headings else np.nan, matches
    )


def _match(contests: list[Contest], rule: Rule) -> Matches:
    rows, missed = [np.empty((0, 6))], [np.empty((0, 2), int)]
    for index, contest in enumerate(contests):
        partners = (best_score_wins if rule.metric == "AP40" else nearest_object)(contest)
        outcomes, objects = contest.outcomes(partners), np.append(contest.objects, -1)[partners]
        columns = [contest.detections, contest.scores, outcomes, objects, contest.errors(partners)]
        rows.append(np.column_stack([np.full(len(partners), index), *columns]))
        is_found = np.zeros(len(contest.objects) + 1, bool)
        is_found[partners[outcomes == HIT]] = True
        lost = contest.objects[contest.counted & ~is_found[:-1]]
        missed.append(np.column_stack([np.full(len(lost), index), lost]))
    return Matches.from_rows(np.vstack(rows), np.vstack(missed))


def _similarity(heading_errors: np.ndarray) -> np.ndarray:
    return np.nan_to_num((1 + np.cos(heading_errors)) / 2)


def _ap11(matches: Matches, count: int) -> np.ndarray:
    """(AP, AOS): the best precision from recall 0, 0.1, … 1 on, averaged."""
    hits = np.cumsum(matches.hits)
    curves = np.stack([hits, np.cumsum(_similarity(matches.heading_errors))]) / np.arange(1, len(hits) + 1)
    best = [curves[:, 10 * hits >= tenths * count].max(axis=1, initial=0) for tenths in range(11)]
    return np.mean(best, axis=0)


def _ap40(contests: list[Contest], matches: Matches, count: int) -> np.ndarray:
    """(AP, AOS): the best precision from recall 1/40, 2/40, … 1 on, averaged."""
    thresholds = _recall_thresholds(matches.scores[matches.hits], count)
    sums, claimed = np.zeros((2, len(thresholds))), np.zeros(len(thresholds))
    for contest in contests:
        partners = best_overlap_wins(contest, thresholds)
        outcomes = contest.outcomes(partners)
        hits = outcomes == HIT
        sums += hits.sum(axis=1), (hits * _similarity(contest.errors(partners))).sum(axis=1)
        claimed += (hits | (outcomes == FALSE_ALARM) & (contest.scores >= thresholds[:, None])).sum(axis=1)
    best = np.maximum.accumulate((sums / np.maximum(claimed, 1))[:, ::-1], axis=1)[:, ::-1]
    return best[:, 1:].sum(axis=1) / KITTI_STEPS


def _recall_thresholds(hit_scores: np.ndarray, count: int) -> np.ndarray:
    """The scores nearest to recall 0, 1/40, …, each used once, as KITTI's evaluator picks them."""
    thresholds, wanted = [], 0.0
    for rank, score in enumerate(hit_scores, 1):
        if rank == len(hit_scores) or (rank + 1) / count - wanted >= wanted - rank / count:
            thresholds.append(score)
            wanted += 1 / KITTI_STEPS
    return np.array(thresholds)
