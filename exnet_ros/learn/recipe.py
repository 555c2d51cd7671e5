"""The settings with which the stages after the features are fitted."""

from dataclasses import dataclass

import numpy as np

from exnet_ros.settings import Settings


@dataclass(frozen=True)
class Recipe:
    """The settings of a fit."""

    components: int = 3  # a class, at most
    floor: float = 0.4
    cell_shrinkage: float = 1e-5
    window_shrinkage: float = 0.1
    most_exemplars: int = 1024  # a class, before L1 silences some
    occluded: bool = True  # whether occluded objects may be exemplars
    steps: int = 1500
    sparsity: float = 2e-5
    # Pairs of the objects' share of a batch, and the share of them that an exemplar starts out firing on.
    grades: tuple[tuple[float, float], ...] = ((0.2, 0.05),)
    most_gain: float = np.inf
    most_widening: float = np.inf
    # The hinge trusts exemplars as far as they deserve on training frames, which is too far on new ones.
    extra_first_weight: float = 0.0
    own_rank: int = 0  # dimensions that a class with many objects learns through its exemplars
    component_shots: int = 1200
    top_w: int = Settings.top_w
    sundry_shots: int = 200
    rehearsal: int = 5000


# Bounded exemplars score as well as free ones, and stay near what they fire on, so they vote better.
LEARNED_RECIPE = Recipe(
    floor=0.45,
    sparsity=1e-6,
    most_exemplars=3072,
    grades=((0.04, 0.05), (0.4, 0.2)),
    most_gain=3,
    most_widening=0.1,
    own_rank=32,
    extra_first_weight=0.35,
)
