"""Find mid-level parts without part labels (Kuang §3).

Patches are whitened, so a cluster's LDA filter is its mean. Filters have length 1, which makes a
score the number of standard deviations above background.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from exnet_ros.model.contents import Background, unit

MOST_SEEDING_PATCHES = 10_000  # S
PATCHES_A_CLUSTER, LEAST_MEMBERS, TOP_M = 5, 4, 6
KMEANS_ROUNDS, MOST_ROUNDS = 4, 8
SETTLED = 0.98  # cosine between a filter and what it was two rounds before
FALSE_FIRINGS = 0.02  # τ is what the median filter's best patch exceeds in this share of the background
LEAST_FIRINGS = 3  # in a half of the objects
SAME_PART = 0.5  # cosine


def patches(maps: np.ndarray, side: int) -> np.ndarray:
    """Every side×side patch of M×C×H×W maps, M×positions×(C side side)."""
    views = sliding_window_view(maps, (side, side), axis=(2, 3)).transpose(0, 2, 3, 1, 4, 5)
    return views.reshape(len(maps), -1, maps.shape[1] * side * side)


def discover_parts(
    objects: np.ndarray, others: np.ndarray, side: int, background: Background, rng: np.random.Generator
) -> np.ndarray:
    """P×C×side×side filters for features that are not whitened, the best first.

    `objects` and `others` are the M×C×H×W maps of windows, and `background` is that of patches.
    `objects` is cut in the middle for cross-validation, so related ones should be neighbours.
    """
    whitener, mean = background.whitener().astype(np.float32), background.mean.astype(np.float32)
    positive, negative = (
        ((patches(maps, side) - mean).reshape(-1, len(mean)) @ whitener).reshape(len(maps), -1, len(mean))
        for maps in (objects, others)
    )
    halves = np.array_split(positive, 2)
    filters = _seeds(halves[0].reshape(-1, len(mean)), rng)
    threshold = _threshold(_best(negative, filters[:200])[0])
    filters = _cross_validate(filters, halves, threshold)

    on_objects, on_others = _best(positive, filters)[0], _best(negative, filters)[0]
    threshold = _threshold(on_others)
    firings, false_firings = (on_objects > threshold).sum(0), (on_others > threshold).sum(0)
    representativeness = np.where(on_objects > threshold, on_objects, 0).mean(0)
    discriminativeness = firings / np.maximum(firings + false_firings, 1)
    order = np.argsort(-(representativeness / max(representativeness.max(), 1e-9) + discriminativeness))
    kept = order[_distinct(filters[order])]
    return (filters[kept] @ whitener).reshape(len(kept), -1, side, side)


def _seeds(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """k-means with k = S / 5, less the clusters under 4.

    It runs on the sphere: by plain distance, the patches with little texture all fall into one cluster.
    """
    vectors = unit(vectors[rng.permutation(len(vectors))[:MOST_SEEDING_PATCHES]])
    centres = vectors[: max(len(vectors) // PATCHES_A_CLUSTER, 1)]
    for _ in range(KMEANS_ROUNDS):
        nearest = (vectors @ centres.T).argmax(1)
        members = csr_array((np.ones(len(vectors), np.float32), (nearest, np.arange(len(vectors)))))
        centres = unit(members @ vectors)
    sizes = np.bincount(nearest)
    return centres[sizes >= min(LEAST_MEMBERS, sizes.max())]


def _cross_validate(filters: np.ndarray, halves: list[np.ndarray], threshold: float) -> np.ndarray:
    """Retrain each filter on its best firings in the half that it has not seen, until it settles."""
    earlier, moving = np.zeros((2, *filters.shape), np.float32), np.arange(len(filters))
    alive = np.ones(len(filters), bool)
    for number in range(MOST_ROUNDS):
        half = halves[(number + 1) % 2]
        scores, positions = _best(half, filters[moving])
        firings = (scores > threshold).sum(0)
        is_rare = firings < min(LEAST_FIRINGS, firings.max()) if not number else firings < LEAST_FIRINGS
        if number and is_rare.sum() == alive.sum():
            break
        top = np.argsort(-scores, axis=0)[:TOP_M]
        filters[moving] = unit(half[top, np.take_along_axis(positions, top, 0)].mean(0))
        is_settled = (filters[moving] * earlier[number % 2, moving]).sum(1) > SETTLED
        earlier[number % 2], alive[moving[is_rare]] = filters, False
        if not len(moving := moving[~is_rare & ~is_settled]):
            break
    return filters[alive]


def _best(windows: np.ndarray, filters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score and position of each filter's best patch in each window, both M×P."""
    scores = (windows.reshape(-1, windows.shape[2]) @ filters.T).reshape(len(windows), -1, len(filters))
    return scores.max(1), scores.argmax(1)


def _threshold(on_others: np.ndarray) -> float:
    return float(np.median(np.quantile(on_others, 1 - FALSE_FIRINGS, axis=0)))


def _distinct(ranked: np.ndarray) -> list[int]:
    """The filters that are not too like a better one that stays."""
    is_same, kept = ranked @ ranked.T > SAME_PART, [0]
    for index in range(1, len(ranked)):
        if not is_same[index, kept].any():
            kept.append(index)
    return kept
