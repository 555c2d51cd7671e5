"""LDA components (Kuang §2): k-means on whitened positives, and one filter a cluster."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from exnet_ros.model.contents import Background, Components, unit

LEAST_MEMBERS = 20  # a smaller cluster's mean is mostly noise
SAME_FILTER = 0.95  # cosine


def fit_components(
    positives: np.ndarray, background: Background, count: int, floor: float, rng: np.random.Generator
) -> Components:
    """At most `count` components from the P×F first-stage vectors of a class's objects."""
    whitened = (positives - background.mean) @ background.whitener()
    count = int(np.clip(len(positives) // (2 * LEAST_MEMBERS), 1, count))
    with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped below
        _, clusters = kmeans2(unit(whitened), count, minit="points", seed=rng)
    sizes = np.bincount(clusters)

    means: list[np.ndarray] = []
    directions = np.empty((0, positives.shape[1]))
    for cluster in np.argsort(-sizes):
        if means and sizes[cluster] < LEAST_MEMBERS:
            break
        direction = unit(whitened[clusters == cluster].mean(0))
        if not (directions @ direction > SAME_FILTER).any():
            means.append(positives[clusters == cluster].mean(0))
            directions = np.vstack([directions, direction])
    typical = max(np.median((whitened @ directions.T).max(1)), 1e-6)
    return Components(np.array(means, np.float32), np.full(len(means), 1 / typical, np.float32), floor)
