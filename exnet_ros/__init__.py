"""Find road users in camera frames, with a heading and the exemplars behind each."""

from exnet_ros.detections import Detections

__all__ = ["Detections"]
