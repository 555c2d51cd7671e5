"""Background statistics. They need no labels and serve every class."""

import numpy as np

from exnet_ros.model.contents import Background


class Moments:
    """Sums vectors as they come, so that memory does not grow with their number."""

    def __init__(self) -> None:
        self.count = 0
        self._sum: np.ndarray | float = 0.0
        self._products: np.ndarray | float = 0.0

    def add(self, vectors: np.ndarray) -> None:
        """Count M×F vectors."""
        vectors = vectors.astype(float)
        self.count += len(vectors)
        self._sum += vectors.sum(0)
        self._products += vectors.T @ vectors

    def background(self, shrinkage: float) -> Background:
        mean = np.asarray(self._sum / self.count)
        covariance = self._products / self.count - np.outer(mean, mean)
        return Background(mean.astype(np.float32), covariance.astype(np.float32), shrinkage)
