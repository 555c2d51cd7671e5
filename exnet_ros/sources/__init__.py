"""Frames from images, video and bags."""

from exnet_ros.sources.frame import Frame
from exnet_ros.sources.recordings import Recording, find_recordings, read_frames

__all__ = ["Frame", "Recording", "find_recordings", "read_frames"]
