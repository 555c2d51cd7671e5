"""What is not known: NaN in a column, and a vast variance in a covariance."""

import numpy as np

UNKNOWN_VARIANCE = 1e6


def known_or(values: np.ndarray, default: float) -> np.ndarray:
    """`np.nan_to_num` at a tenth of its cost, which counts on a frame's few rows."""
    return np.where(np.isnan(values), default, values)
