"""What a user may change about detection, without another model."""

import math
from dataclasses import dataclass
from numbers import Integral

from exnet_ros.errors import SettingError

MAX_TOP_W = 10_000


@dataclass(frozen=True)
class Settings:
    """The defaults here are those of the API, the commands and the node."""

    min_score: float = 0.4  # detections less probable than this are dropped
    top_w: int = 64  # windows of each class that the cascade passes, at most
    classes: tuple[str, ...] = ()  # the classes to look for; empty for all of them
    roi: tuple[int, int, int, int] | None = None  # left, top, right, bottom in frame pixels

    def __post_init__(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise SettingError(f"min_score must be from 0 to 1, not {self.min_score}")
        if not isinstance(self.top_w, Integral) or not 1 <= self.top_w <= MAX_TOP_W:
            raise SettingError(f"top_w must be a whole number from 1 to {MAX_TOP_W}, not {self.top_w}")
        names = (self.classes,) if isinstance(self.classes, str) else tuple(self.classes)
        object.__setattr__(self, "classes", names)
        if self.roi is not None:
            roi = tuple(int(side) for side in self.roi if math.isfinite(side))
            if len(roi) != 4 or not (0 <= roi[0] < roi[2] and 0 <= roi[1] < roi[3]):
                raise SettingError(
                    "roi must be left, top, right, bottom in pixels, with 0 <= left < right and "
                    f"0 <= top < bottom, not {self.roi}"
                )
            object.__setattr__(self, "roi", roi)
