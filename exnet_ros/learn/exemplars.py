"""Choose a class's exemplars among mined windows, and fit their bank."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from exnet_ros.learn.hinge import Samples
from exnet_ros.learn.mining import Windows
from exnet_ros.learn.shots import Shot
from exnet_ros.model.contents import Background, Exemplars, unit, whitening
from exnet_ros.model.votes import SHARPNESS, ballots, count_votes

LEAST_GROUPS = 4
HEADED_ODDS = 6  # how much likelier an object with a heading is to be chosen
GOOD_FIT = 0.6  # IoU from which a window may stand for its object
# Between these IoUs a window counts as partly right, so that the better box ranks higher.
WRONG_BELOW, RIGHT_ABOVE = 0.4, 0.8
BOX_TRANSFER = 0.25  # share of an exemplar's own box error that it passes on; the rest is noise


def best_windows(windows: Windows) -> np.ndarray:
    """The row of the best-fitting window of each object that has a good one."""
    rows = np.flatnonzero(windows.overlaps >= GOOD_FIT)
    rows = rows[np.argsort(-windows.overlaps[rows])]
    _, firsts = np.unique(np.column_stack([windows.shots, windows.objects])[rows], axis=0, return_index=True)
    return rows[firsts]


def unoccluded(windows: Windows, shots: Sequence[Shot]) -> Windows:
    """The windows on fully visible objects."""
    own = windows[windows.objects >= 0]
    levels = [shots[shot].frame.occlusion[index] for shot, index in zip(own.shots, own.objects, strict=True)]
    return own[np.array(levels, int) <= 0]


def choose_exemplars(windows: Windows, shots: Sequence[Shot], most: int, rng: np.random.Generator) -> Windows:
    """At most `most` objects, preferring those that are clear, have a heading, and are of small drives."""
    best = windows[best_windows(windows)]
    if len(best) <= most:
        return best
    _, groups, counts = np.unique(
        [shots[i].group for i in best.shots], return_inverse=True, return_counts=True
    )
    headed = np.isfinite([shots[i].frame.alphas[j] for i, j in zip(best.shots, best.objects, strict=True)])
    odds = (
        best.overlaps**4
        * best.first.clip(0.05, 1)
        * np.where(headed, HEADED_ODDS, 1)
        / counts[groups] ** 0.25
    )
    return best[rng.choice(len(best), most, replace=False, p=odds / odds.sum())]


def as_exemplars(
    chosen: Windows, shots: Sequence[Shot], projection: np.ndarray | None, first_id: int
) -> Exemplars:
    """Windows as exemplars. One that has no object, a false alarm, refers to its own box."""
    used = [shots[number] for number in chosen.shots]

    def labelled(columns: Iterable[np.ndarray], otherwise: Iterable[Any]) -> np.ndarray:
        rows = zip(columns, chosen.objects, otherwise, strict=False)
        return np.array([column[index] if index >= 0 else other for column, index, other in rows], np.float32)

    return Exemplars(
        ids=first_id + np.arange(len(chosen)),
        vectors=project(chosen.descriptors, projection).astype(np.float16),
        sets=np.array([shot.set.name for shot in used]),
        frames=np.array([shot.frame.image.name for shot in used]),
        boxes=labelled((shot.frame.boxes for shot in used), chosen.frame_boxes),
        mirrored=np.array([shot.mirrored for shot in used]),
        alphas=labelled((shot.alphas for shot in used), repeat(np.nan)),
        sizes=labelled((shot.frame.sizes for shot in used), repeat([np.nan] * 3)),
        offsets=(BOX_TRANSFER * chosen.offsets).astype(np.float32),
        model_labelled=np.zeros(len(chosen), bool),
        thumbnails=np.zeros(len(chosen), bytes),
    )


def project(descriptors: np.ndarray, projection: np.ndarray | None) -> np.ndarray:
    vectors = descriptors.astype(np.float32)
    return vectors if projection is None else vectors @ projection


def whiten(vectors: np.ndarray, background: Background, projection: np.ndarray | None) -> np.ndarray:
    """Projected vectors to the unit vectors whose products are eq. 9's similarities."""
    mean, whitener = whitening(background, projection)
    return unit((vectors - mean.astype(np.float32)) @ whitener.astype(np.float32))


def group_numbers(shots: Sequence[Shot]) -> np.ndarray:
    """Shots that may show the same objects share a number. With few drives, each frame has its own."""
    names = [shot.group for shot in shots]
    if len({*names}) < LEAST_GROUPS:
        names = [str(shot.frame.image) for shot in shots]
    return np.unique(names, return_inverse=True)[1]


def rightness(windows: Windows) -> np.ndarray:
    """How far each of M windows counts as an object, from 0 to 1."""
    return ((windows.overlaps - WRONG_BELOW) / (RIGHT_ABOVE - WRONG_BELOW)).clip(0, 1)


def as_samples(
    windows: Windows, shots: Sequence[Shot], background: Background, projection: np.ndarray | None
) -> Samples:
    """Every window as a sample; `usable` tells which to fit on."""
    return Samples(
        queries=whiten(project(windows.descriptors, projection), background, projection),
        groups=group_numbers(shots)[windows.shots],
        targets=rightness(windows),
        first=windows.first,
        fixed=np.zeros(len(windows), np.float32),
    )


def usable(windows: Windows) -> Windows:
    """The windows of which it is known whether they show the class."""
    return windows[windows.known | (windows.overlaps > 0.5)]


def lend_headings(
    exemplars: Exemplars, keys: np.ndarray, lenders: Exemplars, lender_keys: np.ndarray
) -> Exemplars:
    """Give exemplars without a heading the vote of `lenders`, marked as model-labelled.

    Otherwise an object that resembles only exemplars from sets without headings would get none.
    """
    votes = count_votes(np.exp(SHARPNESS * (keys @ lender_keys.T - 1)) @ ballots(lenders))
    lacking = np.isnan(exemplars.alphas) & np.isfinite(votes.alphas)
    return replace(
        exemplars,
        alphas=np.where(lacking, votes.alphas, exemplars.alphas).astype(np.float32),
        sizes=np.where(lacking[:, None], votes.sizes, exemplars.sizes).astype(np.float32),
        model_labelled=exemplars.model_labelled | lacking,
    )
