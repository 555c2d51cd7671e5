"""Learn a low-rank space for a class's exemplars, in which objects that face the same way are close.

It makes a large bank cheap, and it drops the directions in which one exemplar is only noise.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import brentq
from scipy.special import softmax

from exnet_ros.learn import exemplars
from exnet_ros.learn.mining import Windows
from exnet_ros.learn.shots import Shot
from exnet_ros.model.contents import Background, whitening

PRINCIPAL = 768  # directions of the descriptor that the projection may use
STEPS, BATCH, KEYS = 1500, 384, 256
RATE, DECAY = 2e-3, 0.05
SHARPNESS, THRESHOLD = 10.0, 0.9  # a window's odds are the sum of exp(SHARPNESS × (cosine - THRESHOLD))
NOISE = 0.5  # added to the inputs, against overfitting
HEADING_CONCENTRATION = 2.0


def fit_projection(
    windows: Windows, shots: Sequence[Shot], background: Background, rank: int, rng: np.random.Generator
) -> np.ndarray:
    """A D×rank projection, from a class's mined windows. `rank` is lowered to what there is."""
    windows = exemplars.usable(windows)
    axes = _principal_axes(windows.descriptors[rng.permutation(len(windows))[:16_000]] - background.mean)
    chunks = np.array_split(windows.descriptors, len(windows) // 4096 + 1)
    inputs = np.concatenate([(chunk - background.mean) @ axes for chunk in chunks])
    headings = np.array(
        [
            shots[i].alphas[j] if j >= 0 else np.nan
            for i, j in zip(windows.shots, windows.objects, strict=True)
        ],
        np.float32,
    )
    targets = exemplars.rightness(windows)
    groups, keys = exemplars.group_numbers(shots)[windows.shots], exemplars.best_windows(windows)

    mixing = np.linalg.eigh(inputs[keys].T @ inputs[keys])[1][:, ::-1][:, :rank] / np.float32(np.sqrt(rank))
    mean, square = np.zeros((2, *mixing.shape), np.float32)
    noise = NOISE * rng.standard_normal((8192, len(mixing)), np.float32)
    odds = 0.15 + targets
    for step, rows in enumerate(rng.choice(len(windows), (STEPS, BATCH), p=odds / odds.sum())):
        own = rng.choice(keys, KEYS)
        alike = np.exp(HEADING_CONCENTRATION * (np.cos(headings[rows, None] - headings[own]) - 1))
        gradient = _gradient(
            inputs[np.r_[rows, own]] + noise[rng.integers(len(noise), size=BATCH + KEYS)],
            mixing,
            targets[rows].astype(np.float32),
            np.where(np.isnan(alike), np.float32(1), alike),
            groups[rows, None] != groups[own],
        )
        mean += 0.1 * (gradient - mean)  # Adam
        square += max(0.005, 1 / (step + 1)) * (gradient**2 - square)
        mixing -= RATE * (1 - step / STEPS) * (mean / (np.sqrt(square) + 1e-9) + DECAY * mixing)
    return _against_whitening(axes @ mixing, background)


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


def _principal_axes(centred: np.ndarray) -> np.ndarray:
    """D×k axes, scaled so that the weakest ones still have about half the variance of the strongest."""
    size = centred.shape[1]
    variances, axes = eigh(centred.T @ centred / len(centred), driver="evd")
    variances, axes = variances[-min(PRINCIPAL, size) :].clip(0), axes[:, -min(PRINCIPAL, size) :]
    return axes / np.sqrt(variances + max(variances[0], 1e-3 * variances.mean(), 1e-9))


def _gradient(
    inputs: np.ndarray, mixing: np.ndarray, targets: np.ndarray, alike: np.ndarray, visible: np.ndarray
) -> np.ndarray:
    """Of a softmax over the keys and "none": an object should pick a key that is `alike`, the rest none.

    `inputs` holds M windows, then E keys. `alike` and `visible` are M×E.
    """
    embedded = inputs @ mixing
    lengths = np.linalg.norm(embedded, axis=1, keepdims=True) + 1e-9
    units = embedded / lengths
    queries, keys = units[: len(targets)], units[len(targets) :]
    logits = np.where(visible, SHARPNESS * (queries @ keys.T - THRESHOLD), np.float32(-50))
    picks = softmax(np.pad(logits, ((0, 0), (0, 1))), axis=1)[:, :-1]
    wanted = picks * alike * visible
    slopes = picks - targets[:, None] * wanted / (wanted.sum(1, keepdims=True) + 1e-20)
    by_unit = np.concatenate([slopes @ keys, slopes.T @ queries])
    return inputs.T @ ((by_unit - units * (by_unit * units).sum(1, keepdims=True)) / lengths)


def _against_whitening(projection: np.ndarray, background: Background) -> np.ndarray:
    """Stretch the axes so that the bank's shrunk whitening gives back the cosines that were learned."""
    variances, axes = np.linalg.eigh(background.projected(projection).covariance)
    shares = (variances / max(variances.max(), 1e-30)).clip(1e-9)
    # Whitening divides axis i, stretched by g, by sqrt(g² vᵢ + shrinkage × mean(g² v)). With
    # g² = 1 / (1 - k vᵢ) and this k, that is g times a number that all axes share.
    k = brentq(lambda k: np.mean(k * shares / (1 - k * shares)) - 1 / background.shrinkage, 0, 1 - 1e-12)
    stretched = projection @ axes / np.sqrt(1 - k * shares)
    return (stretched / np.linalg.norm(stretched, axis=0).max()).astype(np.float32)
