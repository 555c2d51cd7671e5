"""Many one-dimensional constant-velocity Kalman filters at once.

A bank is a 5×… array: values, rates, and the three distinct entries of their covariance.
A filter that has seen nothing holds NaN.
"""

import numpy as np

VALUE, RATE, VARIANCE, CROSS, RATE_VARIANCE = range(5)


def start(values: np.ndarray, variances: np.ndarray, rate_variances: np.ndarray) -> np.ndarray:
    """Filters at rest at `values`."""
    bank = np.zeros((5, *values.shape))
    bank[VALUE], bank[VARIANCE], bank[RATE_VARIANCE] = values, variances, rate_variances
    return bank


def predict(bank: np.ndarray, seconds: float, wander: np.ndarray) -> None:
    """Move the filters on, in place. `wander` is the variance that a rate gains in a second."""
    gained = wander * seconds
    bank[VALUE] += seconds * bank[RATE]
    bank[VARIANCE] += seconds * (2 * bank[CROSS] + seconds * (bank[RATE_VARIANCE] + gained / 3))
    bank[CROSS] += seconds * (bank[RATE_VARIANCE] + gained / 2)
    bank[RATE_VARIANCE] += gained


def correct(bank: np.ndarray, surprises: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The filters after measurements that differ from their values by `surprises`."""
    value, rate, variance, cross, rate_variance = bank
    total = variance + variances
    gain, rate_gain = variance / total, cross / total
    return np.array(
        [
            value + gain * surprises,
            rate + rate_gain * surprises,
            variance * (1 - gain),
            cross * (1 - gain),
            rate_variance - rate_gain * cross,
        ]
    )
