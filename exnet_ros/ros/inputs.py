"""Where a camera's messages come from, and subscriptions that fit whoever publishes them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from exnet_ros.errors import SettingError
from exnet_ros.ros.decoding import decode_compressed, decode_image

IMAGE_TYPES = {"sensor_msgs/msg/Image": "raw", "sensor_msgs/msg/CompressedImage": "compressed"}


class CameraInput(NamedTuple):
    image_topic: str
    info_topic: str
    image_type: type
    decode: Callable[[Any], Any]


def camera_input(node: Node, camera: str, transport: str) -> CameraInput:
    """Topics follow the remapped image topic, as image_transport's do, unless they are remapped too."""
    if transport not in IMAGE_TYPES.values():
        raise SettingError(f"image_transport must be raw or compressed, not {transport!r}")
    prefix = f"{camera}/" if camera else ""

    def remapped(name: str) -> str | None:
        topic = node.resolve_topic_name(prefix + name)
        return topic if topic != node.resolve_topic_name(prefix + name, only_expand=True) else None

    image = node.resolve_topic_name(f"{prefix}image_raw")
    if transport == "compressed":
        image = remapped("image_raw/compressed") or image.removesuffix("/compressed") + "/compressed"
    info = remapped("camera_info") or image.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
    if transport == "compressed":
        return CameraInput(image, info, CompressedImage, decode_compressed)
    return CameraInput(image, info, Image, decode_image)


class Follower:
    """A subscription to the newest message, as reliable as the topic's publishers allow.

    Best effort would match every publisher, but loses most large frames. `latched` also follows
    transient-local publishers, to get a message that was sent once, earlier.
    """

    def __init__(
        self, node: Node, message_type: type, topic: str, take: Callable[[Any, int], None], latched: bool
    ) -> None:
        """`take(message, lost)` is told how many messages went missing before this one."""
        self._node, self._type, self._topic = node, message_type, topic
        self._take, self._latched = take, latched
        self._subscription: Any = None
        self._publishers: list = []
        self._sequence: int | None = None
        self.follow()

    def follow(self) -> None:
        """Subscribe again if the publishers now call for other QoS."""
        self._publishers = [
            publisher
            for publisher in self._node.get_publishers_info_by_topic(self._topic)
            if publisher.topic_type == f"sensor_msgs/msg/{self._type.__name__}"
        ]
        offers = [publisher.qos_profile for publisher in self._publishers]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = self._latched and {o.durability for o in offers} == {DurabilityPolicy.TRANSIENT_LOCAL}
        qos = QoSProfile(
            depth=1,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if self._subscription is None or qos != self._subscription.qos_profile:
            self.close()
            # rclpy's default warning about incompatible QoS would be about something that is being fixed.
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
            receive: Any = self._receive  # rclpy's annotation omits callbacks that take the message's info
            self._subscription = self._node.create_subscription(
                self._type, self._topic, receive, qos, event_callbacks=quiet
            )

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._sequence = None

    @property
    def reliability(self) -> str:
        return self._subscription.qos_profile.reliability.name.lower()

    def why_silent(self) -> str:
        """The likeliest cause, with the topics involved."""
        if self._publishers:
            return f"{self._topic} has a publisher ({self.reliability}), but nothing arrives"
        others = [
            f"{topic} ({IMAGE_TYPES[name]})"
            for topic, types in self._node.get_topic_names_and_types()
            if not topic.endswith("/debug_image") and not IMAGE_TYPES.keys().isdisjoint(types)
            for name in {publisher.topic_type for publisher in self._node.get_publishers_info_by_topic(topic)}
            if name in IMAGE_TYPES
        ]
        hint = f"; set image_transport or remap to one of {', '.join(others[:8])}" if others else ""
        return f"nobody publishes {self._type.__name__} on {self._topic}{hint}"

    def _receive(self, message: Any, info: dict) -> None:
        # Sequence numbers belong to one publisher, and some middlewares give none.
        sequence = info.get("publication_sequence_number") if len(self._publishers) <= 1 else None
        lost = max(sequence - self._sequence - 1, 0) if sequence and self._sequence else 0
        self._sequence = sequence
        self._take(message, lost)
