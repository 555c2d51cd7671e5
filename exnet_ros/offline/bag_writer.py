"""Detections as a ROS 2 bag, on the topics and in the messages of the node."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from exnet_ros.detections import Detections
from exnet_ros.ros.messages import detections_2d, detections_3d
from exnet_ros.ros.vision_msgs_schema import DEFINITIONS
from exnet_ros.sources import Frame


@cache
def _typestore() -> Any:
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in DEFINITIONS.items():
        store.register(get_types_from_msg(text, name))
    return store


def _make(type_name: str, /, **fields: Any) -> Any:
    return _typestore().types[type_name](**fields)


@contextmanager
def write_bag(folder: Path, name: str) -> Iterator[Callable[[Frame, Detections], None]]:
    """Fill `folder` with an MCAP file and its metadata.yaml, or with the file alone for a name in .mcap."""
    connections: dict[str, Any] = {}

    def write(topic: str, message: Any, time_ns: int) -> None:
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=_typestore())
        writer.write(connections[topic], time_ns, _typestore().serialize_cdr(message, message.__msgtype__))

    def add(frame: Frame, found: Detections) -> None:
        seconds, nanoseconds = divmod(frame.stamp_ns, 10**9)
        # ROS 1 counts seconds unsigned, and ROS 2 signed.
        stamp = _make(
            "builtin_interfaces/msg/Time", sec=(seconds + 2**31) % 2**32 - 2**31, nanosec=nanoseconds
        )
        header = _make(
            "std_msgs/msg/Header", stamp=stamp, frame_id=frame.frame_id if frame.topic else "camera"
        )
        prefix = f"/exnet/{frame.camera_name}".rstrip("/")
        time_ns = frame.stamp_ns if frame.recorded_ns is None else frame.recorded_ns
        write(f"{prefix}/detections", detections_2d(found, header, _make), time_ns)
        if frame.camera is not None:
            write(f"{prefix}/detections_3d", detections_3d(found, header, _make), time_ns)

    bag = folder / name.removesuffix(".mcap")
    with Writer(bag, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        yield add
    for file in list(bag.iterdir()):
        if file.suffix == ".mcap" or not name.endswith(".mcap"):
            file.rename(folder / file.name)
        else:
            file.unlink()
    bag.rmdir()
