"""Find road users in camera frames, with a heading and the exemplars behind each."""

from exnet_ros.detections import Detections
from exnet_ros.detector import Detector

__all__ = ["Detections", "Detector"]
