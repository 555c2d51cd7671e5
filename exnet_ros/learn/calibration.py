"""Turn scores into probabilities: the chance that a detection fits an object at IoU 0.5."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from exnet_ros.boxes import suppress
from exnet_ros.learn.mining import Windows
from exnet_ros.model.contents import SAME_OBJECT


def calibrate(windows: Windows, scores: np.ndarray, misses: np.ndarray | None = None) -> tuple[float, float]:
    """Platt's slope and intercept, fitted on the windows that would outlast NMS.

    `misses` are the scores of further windows that show no such object.
    """
    by_shot = np.split(np.arange(len(windows)), np.flatnonzero(np.diff(windows.shots)) + 1)
    rows = np.concatenate([own[suppress(windows.boxes[own], scores[own], SAME_OBJECT)] for own in by_shot])
    hits = windows.overlaps[rows] > 0.5
    rows, hits = rows[windows.known[rows] | hits], hits[windows.known[rows] | hits]
    scores = np.r_[scores[rows], [] if misses is None else misses]
    hits = np.pad(hits, (0, len(scores) - len(hits)))
    # Platt's softened targets keep the slope finite when the scores part the two sides fully.
    targets = np.where(hits, (hits.sum() + 1) / (hits.sum() + 2), 1 / ((~hits).sum() + 2))
    inputs = np.column_stack([scores, np.ones(len(scores))])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ line
        return (np.logaddexp(0, logits) - targets * logits).sum(), inputs.T @ (expit(logits) - targets)

    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.1, 20), (-20, 20)]).x
    return float(slope), float(intercept)
