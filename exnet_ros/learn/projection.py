from collections.abc import Sequence

import numpy as np

from exnet_ros.learn import exemplars
from exnet_ros.learn.hog_projection import _against_whitening, fit_projection
from exnet_ros.learn.mining import Windows
from exnet_ros.learn.shots import Shot
from exnet_ros.model.contents import Background, whitening


def widened_projection(
    shared: np.ndarray,
    windows: Windows,
    shots: Sequence[Shot],
    background: Background,
    rank: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """A D×d projection with `rank` more dimensions, learned for one class. Both halves weigh alike."""
    objects = windows.descriptors[exemplars.best_windows(windows)] - background.mean
    halves = (shared, fit_projection(windows, shots, background, rank, rng))
    whitened = [half @ whitening(background, half)[1] for half in halves]
    scaled = [half / np.linalg.norm(objects @ half, axis=1).mean() for half in whitened]
    return _against_whitening(np.hstack(scaled), background)
