"""From boxes in a picture to objects in space and time: camera geometry, 3D pose and tracking."""

from exnet_ros.scene.camera import Camera, is_rectified
from exnet_ros.scene.heading import kitti_poses
from exnet_ros.scene.mount import Mount
from exnet_ros.scene.scene import Scene

__all__ = ["Camera", "Mount", "Scene", "is_rectified", "kitti_poses"]
