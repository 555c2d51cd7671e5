"""Meta-data transfer (Tsuchiya §IV-D): the exemplars that fired vote on box, heading and size.

A vote is a weighted sum of the exemplars' ballots, so that it is one matrix product in the graph.
"""

from typing import NamedTuple

import numpy as np

from exnet_ros.boxes import wrap_angle
from exnet_ros.model.contents import ClassModel, Exemplars

# A vote weighs activity × exp(SHARPNESS × (cosine - 1)); with activity alone, headings blur.
SHARPNESS = 12.0
HEADING_BINS = 16
BIN_ANGLES = wrap_angle(np.arange(HEADING_BINS) * 2 * np.pi / HEADING_BINS)
_BIN_CONCENTRATION = 3.0  # von Mises: a ballot counts half at 40° from a bin, and nothing opposite
PAPER_STEP = np.pi / 4
TALLY_LENGTH = 12 + 3 * HEADING_BINS


class Votes(NamedTuple):
    """The outcome for M windows; NaN where no exemplar that fired knows."""

    offsets: np.ndarray  # M×4 in window widths and heights
    alphas: np.ndarray
    alpha_spreads: np.ndarray
    flip_shares: np.ndarray
    sizes: np.ndarray  # M×3
    size_spreads: np.ndarray  # M×3


def sharpness(model: ClassModel) -> float:
    return 0.0 if model.binned_vote else SHARPNESS


def ballot_alphas(exemplars: Exemplars, binned: bool) -> np.ndarray:
    """The heading that each exemplar votes for."""
    alphas = exemplars.alphas.astype(float)
    return np.round(alphas / PAPER_STEP) * PAPER_STEP if binned else alphas


def ballots(exemplars: Exemplars, binned: bool = False) -> np.ndarray:
    """A row an exemplar: 1, offsets; 1, log size, its square; then weight, cosine and sine by bin."""
    alphas = ballot_alphas(exemplars, binned)[:, None]
    near = pointing = np.exp(_BIN_CONCENTRATION * (np.cos(alphas - BIN_ANGLES) - 1))
    if binned:  # one bin alone, with the spread of a heading that lies anywhere in it
        near = np.isclose(near, 1) * 1.0
        pointing = near * np.sinc(PAPER_STEP / (2 * np.pi))
    log_sizes = np.log(exemplars.sizes.astype(float))
    columns = [
        np.ones_like(alphas),
        exemplars.offsets,
        np.isfinite(log_sizes[:, :1]),
        log_sizes,
        log_sizes**2,
    ]
    return np.nan_to_num(np.hstack([*columns, near, pointing * np.cos(alphas), pointing * np.sin(alphas)]))


def count_votes(tallies: np.ndarray) -> Votes:
    """Read M weighted sums of ballots.

    The heading is the mean around the strongest bin: front and back are often two modes, and
    their common mean would point sideways.
    """
    tallies = tallies.astype(float)
    rows, by_bin = np.arange(len(tallies)), tallies[:, 12:].reshape(-1, 3, HEADING_BINS)
    best = by_bin[:, 0].argmax(1)
    weight, cosine, sine = by_bin[rows, :, best].T
    opposite = by_bin[rows, 0, (best + HEADING_BINS // 2) % HEADING_BINS]
    with np.errstate(divide="ignore", invalid="ignore"):
        moments = tallies[:, 6:12] / tallies[:, 5:6]
        return Votes(
            offsets=np.nan_to_num(tallies[:, 1:5] / tallies[:, :1]),
            alphas=wrap_angle(np.arctan2(sine / weight, cosine / weight)),
            alpha_spreads=np.sqrt(-2 * np.log(np.minimum(np.hypot(sine, cosine) / weight, 1))),
            flip_shares=opposite / (weight + opposite),
            sizes=np.exp(moments[:, :3]),
            size_spreads=np.sqrt(np.maximum(moments[:, 3:] - moments[:, :3] ** 2, 0)),
        )
