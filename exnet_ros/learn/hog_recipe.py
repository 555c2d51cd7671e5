"""The settings of a HOG model's training."""

from dataclasses import dataclass
from typing import Literal

from exnet_ros.errors import SettingError

MOST_CLASS_FRAMES = 12_000  # frames times classes; their windows take 4 GB
# The least and the most of each number.
LIMITS = {
    "min_height": (16, 2000),
    "levels": (1, 32),
    "aspects": (1, 8),
    "channels": (1, 31),
    "components": (1, 64),
    "refiners": (0, 4),
    "most_exemplars": (1, 20_000),
    "rank": (0, 512),
    "parts": (0, 1000),
    "hog_frames": (1, MOST_CLASS_FRAMES),
}


@dataclass(frozen=True)
class HogRecipe:
    """None leaves a setting to the data. `hog_training.add_hog_arguments` describes the others."""

    min_height: float | None = None
    levels: int = 4
    aspects: int | None = None
    channels: int = 7
    components: int = 32
    refiners: int = 2
    scorer: Literal["en", "elda", "lda", "none"] = "en"
    vote: Literal["continuous", "bins"] = "continuous"
    most_exemplars: int = 1024
    occluded: bool = True
    rank: int = 64
    parts: int = 0
    hog_frames: int = 3000

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise SettingError(f"--{name.replace('_', '-')} must be from {least} to {most}, not {value}")


# For a set of crops, such as UIUC Cars: Kuang's pyramid and parts, and all 31 channels.
CROP_RECIPE = HogRecipe(levels=10, channels=31, components=4, rank=0, parts=154)
