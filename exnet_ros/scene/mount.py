"""How the camera sits on the vehicle."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exnet_ros.errors import SettingError


@dataclass(frozen=True)
class Mount:
    """The camera's place above the road. It is taken to have no roll."""

    height: float | None = None  # metres from the road up to the lens; None leaves the ground out
    pitch: float = 0.0  # radians; positive looks down

    def __post_init__(self) -> None:
        if self.height is not None and not 0 < self.height <= 100:
            raise SettingError(f"the camera's height must be above 0 and at most 100 m, not {self.height}")
        if not abs(self.pitch) < math.pi / 2:
            raise SettingError(f"the camera's pitch must be in radians, within ±π/2, not {self.pitch}")

    @cached_property
    def levelling(self) -> np.ndarray:
        """The 3×3 rotation from the optical frame to the level one, whose y points straight down."""
        cos, sin = math.cos(self.pitch), math.sin(self.pitch)
        return np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
