"""The topics that the node publishes."""

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, Detection3DArray, LabelInfo, VisionClass, VisionInfo
from visualization_msgs.msg import MarkerArray

from exnet_ros import Detections, Detector
from exnet_ros.ros.markers import markers
from exnet_ros.ros.messages import detections_2d, detections_3d

RESULTS = QoSProfile(depth=5)  # reliable and volatile, which any subscriber matches
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def image_message(bgr: np.ndarray, header: Header) -> Image:
    height, width = bgr.shape[:2]
    message = Image(header=header, height=height, width=width, encoding="bgr8", step=3 * width)
    # Assigning an array to `data` would copy it one Python integer at a time.
    message.data.frombytes(np.ascontiguousarray(bgr).data.cast("B"))
    return message


class _Publishers:
    def __init__(self, node: Node, prefix: str, topics: dict[str, tuple[type, QoSProfile]]) -> None:
        self._node = node
        self._topics = {
            name: node.create_publisher(kind, prefix + name, qos) for name, (kind, qos) in topics.items()
        }

    def close(self) -> None:
        for publisher in self._topics.values():
            self._node.destroy_publisher(publisher)


class CameraOutputs(_Publishers):
    """One camera's results. Each carries the header of its frame."""

    def __init__(self, node: Node, camera: str) -> None:
        topics = {
            "detections": (Detection2DArray, RESULTS),
            "detections_3d": (Detection3DArray, RESULTS),
            "markers": (MarkerArray, QoSProfile(depth=1)),
            "debug_image": (Image, QoSProfile(depth=1)),
        }
        super().__init__(node, f"~/{camera}/" if camera else "~/", topics)

    def is_heard(self, name: str) -> bool:
        return self._topics[name].get_subscription_count() > 0

    def publish(self, found: Detections, header: Header, calibrated: bool) -> None:
        self._topics["detections"].publish(detections_2d(found, header))
        if calibrated and self.is_heard("detections_3d"):
            self._topics["detections_3d"].publish(detections_3d(found, header))

    def publish_markers(self, found: Detections, header: Header) -> None:
        self._topics["markers"].publish(markers(found, header))

    def publish_picture(self, bgr: np.ndarray, header: Header) -> None:
        self._topics["debug_image"].publish(image_message(bgr, header))


class ModelOutputs(_Publishers):
    """What model is running, for subscribers that come at any time."""

    def __init__(self, node: Node) -> None:
        topics = {"label_info": (LabelInfo, LATCHED), "vision_info": (VisionInfo, LATCHED)}
        super().__init__(node, "~/", topics)
        self._digest, self._version = "", 0

    def publish(self, detector: Detector) -> None:
        header = Header(stamp=self._node.get_clock().now().to_msg())
        classes = [VisionClass(class_id=i, class_name=str(name)) for i, name in enumerate(detector.classes)]
        self._topics["label_info"].publish(
            LabelInfo(header=header, class_map=classes, threshold=float(detector.settings.min_score))
        )
        self._version += detector.model.digest != self._digest
        self._digest = detector.model.digest
        self._topics["vision_info"].publish(
            VisionInfo(
                header=header,
                method=f"LDA-cascaded Exemplar Network on {detector.model.features.kind} features, "
                f"model {self._digest}",
                database_location=self._topics["label_info"].topic_name,
                database_version=self._version,
            )
        )
