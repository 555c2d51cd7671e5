"""What a detector finds in one frame."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np


def _column(*shape: int, dtype: type = float, unknown: float = np.nan) -> Any:
    return field(default=None, metadata={"shape": shape, "dtype": dtype, "unknown": unknown})


@dataclass(frozen=True, eq=False)
class Detections:
    """N objects as parallel arrays. A column that is left out holds NaN, or -1 for `ids`.

    Indexing takes a mask, indices or a slice, and `dataclasses.replace` changes columns.
    """

    boxes: np.ndarray = _column(4)  # left, top, right, bottom, in the frame's own pixels
    scores: np.ndarray = _column()  # calibrated probabilities
    labels: np.ndarray = _column(dtype=str)  # class names
    alphas: np.ndarray = _column()  # KITTI's observation angle, radians in [-π, π)
    alpha_spreads: np.ndarray = _column()  # standard deviation of the votes near `alphas`, radians
    flip_shares: np.ndarray = _column()  # share of the vote that faces the other way, 0 to 0.5
    sizes: np.ndarray = _column(3)  # length, width, height in metres
    size_spreads: np.ndarray = _column(3)  # standard deviation of the votes' log sizes

    # `exnet_ros.scene` fills in the rest, in the image's optical frame (x right, y down, z forward).
    ids: np.ndarray = _column(dtype=int, unknown=-1)  # track ids
    positions: np.ndarray = _column(3)  # the object's centre in metres
    orientations: np.ndarray = _column(4)  # quaternion (x, y, z, w) from the body frame
    covariances: np.ndarray = _column(6, 6)  # of x, y, z and the rotations about those axes

    def __post_init__(self) -> None:
        count = len(self.boxes)
        for column in fields(self):
            shape, dtype = (count, *column.metadata["shape"]), column.metadata["dtype"]
            given = getattr(self, column.name)
            values = (
                np.full(shape, column.metadata["unknown"], dtype)
                if given is None
                else np.asarray(given, dtype)
            )
            if values.shape != shape and (count or values.size):
                raise ValueError(f"{column.name} has shape {values.shape}, not {shape}")
            object.__setattr__(self, column.name, values.reshape(shape))

    @classmethod
    def empty(cls) -> "Detections":
        return cls(np.empty((0, 4)))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, which: Any) -> "Detections":
        rows = np.atleast_1d(np.arange(len(self))[which])
        return Detections(**{column.name: getattr(self, column.name)[rows] for column in fields(self)})
