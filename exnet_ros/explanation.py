"""Why a window scored as it did. `Detector.explain` and `Detector.explain_box` return these."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

# Where a window's way ended: at the first stage's floor, outside the top W, under `min_score`,
# under a better overlapping detection, or as a detection.
Outcome = Literal["first_stage", "top_w", "exemplars", "suppressed", "detected"]


@dataclass(frozen=True)
class ExemplarTerm:
    """One exemplar, and what it adds to a window's score."""

    id: int  # what `exnet teach --forget` takes
    term: float  # its activity; negative for a false alarm that a user taught, 0 if it did not fire
    similarity: float  # cosine in whitened space
    vote: float  # its share of the vote on box, heading and size
    set: str  # the reference: data set, file name, and box in that file's pixels
    frame: str
    box: tuple[float, float, float, float]
    mirrored: bool  # the exemplar is the mirror image of that box
    alpha: float  # its heading, after mirroring; NaN if it has none
    model_labelled: bool  # its heading and size are other exemplars' vote, not the data set's
    thumbnail: bytes  # a JPEG file, already mirrored; empty for the shipped exemplars


@dataclass(frozen=True)
class PartTerm:
    """One part filter, where it fired best, and what it adds to a window's score."""

    id: int
    term: float
    box: tuple[float, float, float, float]  # frame pixels


@dataclass(frozen=True, eq=False)
class Explanation:
    """score = constant + first_stage + the terms of all `exemplars` and `parts`."""

    label: str
    outcome: Outcome
    box: tuple[float, float, float, float]  # frame pixels
    probability: float  # sigmoid(slope × score + intercept): the published score
    score: float
    slope: float
    intercept: float
    constant: float
    first_stage: float
    exemplars: tuple[ExemplarTerm, ...]  # every one that fired, the largest term first by size
    parts: tuple[PartTerm, ...]
    nearest: tuple[ExemplarTerm, ...]  # the five most similar, whether they fired or not
    alpha: float  # the outcome of the heading vote; NaN if no exemplar that fired has a heading
    heading_vote: np.ndarray  # 16 shares of that vote, for alphas of 0, 22.5°, 45° and so on
