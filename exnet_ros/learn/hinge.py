"""Fit the Exemplar Network's a, b and c by stochastic gradient descent on Tsuchiya's eq. 10."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

BATCH = 384


class Samples(NamedTuple):
    """M windows to fit on."""

    queries: np.ndarray  # M×d, whitened and of length 1
    groups: np.ndarray  # M; an exemplar is hidden from the samples of its own group
    targets: np.ndarray  # M from 0 (background) to 1 (object); between, a window counts as both
    first: np.ndarray  # M first-stage scores
    fixed: np.ndarray  # M: the part of the score that is not being fitted


class Fit(NamedTuple):
    a: np.ndarray  # E; 0 for the exemplars that L1 silenced
    b: np.ndarray
    c: float
    first_weight: float


class Correction(NamedTuple):
    """For E exemplars that join a fitted class: only their a is fitted, from 0."""

    signs: np.ndarray  # -1 where the activity is subtracted
    thresholds: np.ndarray  # the similarity from which each fires


def activities(similarities: np.ndarray, a: np.ndarray, b: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The M×E terms of eq. 9, with each sample's own group hidden."""
    return np.maximum(similarities * a + b, 0) * visible


def masked_sums(keys: np.ndarray, key_groups: np.ndarray, samples: Samples, fit: Fit) -> np.ndarray:
    """Each sample's sum of activities as the fit saw it, which is how a new frame's will be."""
    sums = []
    for rows in np.array_split(np.arange(len(samples.groups)), len(samples.groups) // 2048 + 1):
        visible = samples.groups[rows, None] != key_groups
        sums.append(activities(samples.queries[rows] @ keys.T, fit.a, fit.b, visible).sum(1))
    return np.concatenate(sums)


def fit_hinge(
    keys: np.ndarray,
    key_groups: np.ndarray,
    samples: Samples,
    rng: np.random.Generator,
    steps: int = 1500,
    sparsity: float = 2e-5,
    reach: float = 0.05,
    object_share: float = 0.2,
    correction: Correction | None = None,
    most_gain: float = np.inf,
    most_widening: float = np.inf,
) -> Fit:
    """Fit E exemplars, given as whitened unit `keys`. Each starts out firing on the share `reach`
    of the objects. Its a may grow `most_gain` times, and its threshold fall by `most_widening`.

    Steps are taken in a and in the threshold -b/a: in a and b themselves the loss is a narrow valley.
    """
    if correction:
        signs, thresholds = (column.astype(np.float32) for column in correction)
        scale, a, shared = 1.0, np.zeros(len(keys), np.float32), np.zeros(2, np.float32)
        rates: tuple[np.ndarray | float, ...] = (0.04 / (1 - thresholds), 0.0, 0.0)
    else:
        objects = _draw(samples.targets, 2000, rng)
        similarities = samples.queries[objects] @ keys.T
        visible = samples.groups[objects, None] != key_groups
        seen = np.where(visible, similarities, -1)
        thresholds = np.quantile(seen, 1 - reach, axis=0).clip(0, 0.95).astype(np.float32)
        start = activities(similarities, np.ones(1), -thresholds, visible).sum(1)
        scale = 2 / max(start.mean(), 0.02)  # a typical object then scores c + 2
        a, signs = np.full(len(keys), scale, np.float32), np.ones(len(keys), np.float32)
        shared = np.array([-1, 0], np.float32)  # c, and the first stage's weight
        rates = (0.02 * scale, 0.015 * float(similarities.std()), 0.01)

    values, lowest = (a, thresholds, shared), (thresholds - most_widening).clip(0)
    averages = [np.zeros((2, len(value)), np.float32) for value in values]
    for step, (rows, targets) in enumerate(_batches(samples.targets, steps, object_share, rng)):
        first = samples.first[rows]
        visible = samples.groups[rows, None] != key_groups
        excess = np.maximum(samples.queries[rows] @ keys.T - thresholds, 0) * visible
        scores = excess @ (signs * a) + shared[0] + shared[1] * first + samples.fixed[rows]
        slopes = (((1 - targets) * (scores > -1) - targets * (scores < 1)) / BATCH).astype(np.float32)
        penalty = sparsity / scale
        gradients = (
            signs * (slopes @ excess) + penalty * (1 + thresholds),
            a * (penalty - signs * (slopes @ np.sign(excess))),
            np.array([slopes.sum(), slopes @ first]),
        )
        for value, rate, gradient, (mean, square) in zip(values, rates, gradients, averages, strict=True):
            # Adam
            mean += 0.1 * (gradient - mean)
            square += max(0.005, 1 / (step + 1)) * (gradient**2 - square)
            value -= rate * (1 - step / steps) * mean / (np.sqrt(square) + 1e-12)
        a.clip(0, most_gain * scale, out=a)
        thresholds.clip(lowest, 0.99, out=thresholds)
        shared[1] = max(shared[1], 0)
    return Fit(a, -a * thresholds, float(shared[0]), float(shared[1]))


def _batches(
    targets: np.ndarray, steps: int, object_share: float, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows, and whether each counts as an object this time.

    Objects get a fixed share of a batch. If they were as rare as in the data, the hinge would
    give all windows of a rare class the same score. The share grows where there is hardly any background,
    or the least tight of the right boxes would stand in for it.
    """
    count = round(BATCH * max(object_share, targets.mean() ** 4)) if targets.any() else 0
    for rows in np.hstack(
        [_draw(targets, (steps, count), rng), _draw(1 - targets, (steps, BATCH - count), rng)]
    ):
        yield rows, (np.arange(BATCH) < count).astype(np.float32)


def _draw(odds: np.ndarray, shape: int | tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    odds = odds.astype(float) + 1e-12
    return rng.choice(len(odds), shape, p=odds / odds.sum())
