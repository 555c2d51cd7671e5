"""Following objects from frame to frame, in the picture, with no knowledge of the vehicle's motion."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from exnet_ros.boxes import centres, extents, wrap_angle
from exnet_ros.detections import Detections
from exnet_ros.scene import motion
from exnet_ros.scene.heading import axis_variances
from exnet_ros.scene.motion import VALUE, VARIANCE
from exnet_ros.scene.unknowns import known_or

MEMORY = 1.0  # seconds for which an unseen object keeps its id; a longer gap in the stamps resets all
SURE = 0.7  # a track of one detection under this score ends at its first miss: its heading is a guess
NOMINAL_PERIOD = 0.1  # seconds between frames whose stamps do not advance

# A track filters eight numbers: the box's centre (in box heights) and log extents, alpha, and position.
# The centre's figures are those of a car 1.5 m tall that crosses at 15 m/s and brakes hard.
CENTRE, BOX, LOG_HEIGHT, ALPHA, POSITION = slice(0, 2), slice(0, 4), 3, 4, slice(5, 8)
JITTER = np.array([0.08, 0.05, 0.12, 0.08])  # standard deviation of a box between frames
FIRST_RATE = np.array([6.0, 1.0, 1.0, 0.7, 0.5, 15.0, 15.0, 15.0])  # of a new track's rates, a second
WANDER = np.array([4.0, 1.0, 1.0, 0.5, 0.5, 4.0, 4.0, 4.0])  # of a rate's change in a second
RANGE_JITTER = 0.4  # the share of a position's error that changes between frames; the rest is its size's

GATE = 18.5  # χ² with 4 degrees of freedom, at 99.9%
WORST_COST = 30.0  # what leaving a detection unmatched costs
CLASS_CHANGE_COST = 6.0
UNSEEN_COST = 6.0  # a second: of two tracks that fit, the one seen last is the likelier
LOOKALIKES = {"truck": "car", "cyclist": "pedestrian"}  # a detector wavers between these
RESTART = 4.0  # standard deviations of surprise at which smoothing gives way to the measurement

VOTE_MEMORY = 2.0  # seconds over which the votes for front and back are averaged
TURN_LEAD = 1.5  # sure frames' worth of votes by which the other end must lead, to become the front

RECORD = np.dtype(
    [
        ("id", int),
        ("label", object),
        ("unseen", float),
        ("is_firm", bool),
        ("votes", float),
        ("votes_against", float),
    ]
)


class Tracker:
    """Gives ids, and smooths heading and range. Boxes, scores and the order of rows stay as they are."""

    def __init__(self) -> None:
        self._next_id = 0
        self.reset()

    def reset(self) -> None:
        """Forget every track. Their ids are not used again."""
        self._stamp = np.nan
        self._records = np.zeros(0, RECORD)
        self._filters = np.zeros((5, 0, 8))

    def update(self, found: Detections, stamp: float) -> Detections:
        """Take the detections of the frame at `stamp` seconds."""
        self._advance(stamp)
        sides = np.maximum(extents(found.boxes), 1)
        measured = np.column_stack([centres(found.boxes), np.log(sides), found.alphas, found.positions])
        units = _units(sides[:, 1])
        variances = np.empty_like(measured)
        variances[:, BOX] = (JITTER * units[:, BOX]) ** 2
        variances[:, 0] *= np.maximum(sides[:, 0] / sides[:, 1], 1) ** 2
        variances[:, ALPHA] = axis_variances(found)
        variances[:, POSITION] = RANGE_JITTER**2 * np.einsum("nii->n", found.covariances[:, :3, :3])[:, None]

        tracks, rows = self._match(found.labels, measured, variances)
        records = np.zeros(len(found), RECORD)
        records["id"] = -1
        records[rows] = self._records[tracks]
        is_new = records["id"] < 0
        records["id"][is_new] = self._next_id + np.arange(is_new.sum())
        self._next_id += int(is_new.sum())
        records["label"], records["unseen"] = found.labels, 0
        records["is_firm"] = ~is_new | (known_or(found.scores, 1.0) >= SURE)

        before = np.full((5, *measured.shape), np.nan)
        before[:, rows] = self._filters[:, tracks]
        filters = _filter(before, measured, variances, (FIRST_RATE * units) ** 2)
        alphas, flip_shares = _choose_front(filters, records, found)

        is_unseen = self._records["is_firm"].copy()
        is_unseen[tracks] = False
        self._records = np.concatenate([records, self._records[is_unseen]])
        self._filters = np.concatenate([filters, self._filters[:, is_unseen]], axis=1)
        # The bearing is sharp and must not lag, so only the distance along it is smoothed.
        stretch = np.linalg.norm(filters[VALUE, :, POSITION], axis=1) / np.linalg.norm(
            found.positions, axis=1
        )
        positions = found.positions * stretch[:, None]
        return replace(found, ids=records["id"], alphas=alphas, flip_shares=flip_shares, positions=positions)

    def _advance(self, stamp: float) -> None:
        seconds = stamp - self._stamp
        if seconds < 0 or seconds > MEMORY:
            self.reset()
        if not 0 < seconds <= MEMORY:
            seconds = NOMINAL_PERIOD
        self._stamp = stamp
        self._records["unseen"] += seconds
        is_alive = self._records["unseen"] <= MEMORY + 1e-6
        self._records, self._filters = self._records[is_alive], self._filters[:, is_alive]
        for votes in ("votes", "votes_against"):
            self._records[votes] *= np.exp(-seconds / VOTE_MEMORY)
        units = _units(np.exp(self._filters[VALUE, :, LOG_HEIGHT]))
        motion.predict(self._filters, seconds, (WANDER * units) ** 2)

    def _match(
        self, labels: np.ndarray, measured: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest pairs, as indices of tracks and of detections."""
        spreads = self._filters[VARIANCE, :, None, BOX] + variances[:, BOX]
        distances = ((measured[:, BOX] - self._filters[VALUE, :, None, BOX]) ** 2 / spreads).sum(axis=2)
        # Twice the negative log likelihood: a vague track pays for the room that it claims.
        costs = distances + np.log((spreads / variances[:, BOX]).prod(axis=2))
        known = self._records["label"].astype(str)
        costs += (
            CLASS_CHANGE_COST * (known[:, None] != labels) + UNSEEN_COST * self._records["unseen"][:, None]
        )
        is_possible = (distances < GATE) & (costs < WORST_COST) & (_kinds(known)[:, None] == _kinds(labels))
        tracks, rows = linear_sum_assignment(np.where(is_possible, costs, WORST_COST))
        is_pair = is_possible[tracks, rows]
        return tracks[is_pair], rows[is_pair]


def _units(heights: np.ndarray) -> np.ndarray:
    """N×8 factors from the constants' units to the filters'."""
    units = np.ones((len(heights), 8))
    units[:, CENTRE] = heights[:, None]
    return units


def _kinds(labels: np.ndarray) -> np.ndarray:
    return np.array([LOOKALIKES.get(label, label) for label in labels.tolist()], str)


def _filter(before: np.ndarray, measured: np.ndarray, variances: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Correct the filters, and start those that are new. Alpha is filtered as an axis, with no front."""
    surprises = measured - before[VALUE]
    surprises[:, ALPHA] = wrap_angle(2 * surprises[:, ALPHA]) / 2
    restarts = np.isnan(before[VALUE])
    is_far = surprises[:, POSITION] ** 2 > RESTART**2 * (before[VARIANCE] + variances)[:, POSITION]
    restarts[:, POSITION] |= is_far.any(axis=1, keepdims=True)
    corrected = np.where(np.isnan(measured), before, motion.correct(before, surprises, variances))
    return np.where(restarts, motion.start(measured, variances, rates), corrected)


def _choose_front(
    filters: np.ndarray, records: np.ndarray, found: Detections
) -> tuple[np.ndarray, np.ndarray]:
    """Count this frame's votes, and turn round the tracks that are outvoted. Gives alphas and flip shares."""
    alphas = filters[VALUE, :, ALPHA]
    weights = known_or(found.scores, 1.0) * np.isfinite(found.alphas)
    minority = known_or(found.flip_shares, 0)
    records["votes"] += weights
    records["votes_against"] += weights * np.where(np.cos(found.alphas - alphas) < 0, 1 - minority, minority)
    is_outvoted = 2 * records["votes_against"] - records["votes"] > TURN_LEAD
    alphas[is_outvoted] += np.pi
    records["votes_against"][is_outvoted] = (records["votes"] - records["votes_against"])[is_outvoted]
    shares = np.minimum(records["votes_against"] / np.maximum(records["votes"], 1e-12), 0.5)
    return wrap_angle(alphas), np.where(np.isnan(alphas), np.nan, shares)
