"""Frames from images, video and bags."""
