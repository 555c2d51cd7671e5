"""A camera and a subscriber in one: plays frames to the node, and hands back what it answers."""

from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from exnet_ros.ros.decoding import decode_image
from exnet_ros.ros.outputs import image_message
from exnet_ros.ros.peer import Peer, wait_for
from exnet_ros.scene import Camera


def header_at(stamp_ns: int, frame_id: str = "camera") -> Header:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame_id)


def camera_info(camera: Camera | None) -> CameraInfo:
    """What a driver would publish for this camera. None gives the message of an uncalibrated one."""
    if camera is None:
        return CameraInfo()
    (fx, fy), (cx, cy), lens = camera.focal, camera.centre, camera.lens
    width, height = camera.frame_size or (0, 0)
    k1, k2, k3, k4 = (*lens.radial, 0.0, 0.0, 0.0, 0.0)[:4]
    pinhole = [k1, k2, *(lens.tangential or (0.0, 0.0)), k3, *(lens.divisor or (0.0, 0.0, 0.0))]
    return CameraInfo(
        width=width,
        height=height,
        distortion_model="equidistant" if lens.fisheye else "rational_polynomial",
        d=[k1, k2, k3, k4] if lens.fisheye else pinhole,
        k=np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1], float),
        p=np.array([fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0], float),
    )


class Player:
    """Sends each frame once the one before is answered, so that none is dropped on a slow machine."""

    def __init__(self, peer: Peer) -> None:
        self._images = peer.node.create_publisher(Image, "image_raw", 1)
        self._infos = peer.node.create_publisher(CameraInfo, "camera_info", 1)
        self._detections = peer.listen(Detection2DArray, "exnet/detections")
        self._pictures = peer.listen(Image, "exnet/debug_image")

    def is_heard(self) -> bool:
        """Send a tiny frame, and say whether one has come back on both topics: discovery takes a moment."""
        self._images.publish(image_message(np.full((32, 32, 3), 128, np.uint8), header_at(0, "hello")))
        return bool(self._detections and self._pictures and self._infos.get_subscription_count())

    def play(
        self, bgr: np.ndarray, header: Header, camera: Camera | None
    ) -> tuple[Detection2DArray, np.ndarray]:
        """The frame's detections, and its debug image as BGR."""
        self._detections.clear()
        self._pictures.clear()
        self._infos.publish(camera_info(camera))
        self._images.publish(image_message(bgr, header))
        return _answer(self._detections, header), decode_image(_answer(self._pictures, header))


def _answer(heard: list, header: Header) -> Any:
    return wait_for(lambda: [message for message in heard if message.header == header], "an answer")[0]
