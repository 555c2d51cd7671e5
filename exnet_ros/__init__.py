"""Find road users in camera frames, with a heading and the exemplars behind each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exnet_ros.detections import Detections
    from exnet_ros.detector import Detector
    from exnet_ros.learn.teaching import teach

__all__ = ["Detections", "Detector", "teach"]
_MODULES = {"Detections": "detections", "Detector": "detector", "teach": "learn.teaching"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command handles Ctrl-C before the heavy libraries load."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
