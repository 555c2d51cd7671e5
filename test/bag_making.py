"""Small bags of every kind, written with rosbags."""

from contextlib import contextmanager

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 10**8
KINDS = ("ros1", "ros1-lz4", "ros1-bz2", "mcap", "mcap-zstd", "sqlite3", "sqlite3-zstd")


def numbered(index, size=(64, 48)):
    """A noisy frame whose first pixel is its number."""
    bgr = np.random.default_rng(index).integers(0, 256, (size[1], size[0], 3), np.uint8)
    bgr[0, 0] = index
    return bgr


class Recorder:
    def __init__(self, writer, is_ros1):
        self.writer, self.is_ros1, self.connections = writer, is_ros1, {}
        self.store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)

    def make(self, kind, **fields):
        return self.store.types[kind.replace("/", "/msg/")](**fields)

    def header(self, index):
        seconds, nanoseconds = divmod(START_NS + index * PERIOD_NS, 10**9)
        stamp = self.make("builtin_interfaces/Time", sec=seconds, nanosec=nanoseconds)
        return self.make(
            "std_msgs/Header", stamp=stamp, frame_id="optical", **{"seq": 0} if self.is_ros1 else {}
        )

    def write(self, topic, index, message):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        data = (self.store.serialize_ros1 if self.is_ros1 else self.store.serialize_cdr)(message, kind)
        self.writer.write(self.connections[topic], START_NS + index * PERIOD_NS + 1000 * len(topic), data)

    def image(self, topic, index, bgr, **changes):
        height, width = bgr.shape[:2]
        fields = {
            "encoding": "bgr8",
            "step": bgr[0].nbytes,
            "is_bigendian": 0,
            "data": bgr.ravel(),
            **changes,
        }
        message = self.make(
            "sensor_msgs/Image", header=self.header(index), width=width, height=height, **fields
        )
        self.write(topic, index, message)

    def compressed(self, topic, index, bgr):
        fields = {"header": self.header(index), "format": "png", "data": cv2.imencode(".png", bgr)[1].ravel()}
        self.write(topic, index, self.make("sensor_msgs/CompressedImage", **fields))

    def info(self, topic, index, size, focal=720.0):
        k = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
        arrays = {
            "d": np.zeros(5),
            "k": k.ravel(),
            "r": np.eye(3).ravel(),
            "p": np.c_[k, np.zeros(3)].ravel(),
        }
        roi = self.make(
            "sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
        )
        fields = {name.upper() if self.is_ros1 else name: value for name, value in arrays.items()}
        fields |= {"width": size[0], "height": size[1], "binning_x": 0, "binning_y": 0, "roi": roi}
        fields |= {"header": self.header(index), "distortion_model": "plumb_bob"}
        self.write(topic, index, self.make("sensor_msgs/CameraInfo", **fields))


@contextmanager
def recording(path, kind="mcap"):
    storage, _, compression = kind.partition("-")
    if storage == "ros1":
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 30_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            mode = rosbag2.CompressionMode["STORAGE" if storage == "mcap" else "MESSAGE"]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        yield Recorder(writer, storage == "ros1")


def camera_bag(folder, pictures, kind="mcap", name="drive"):
    """One calibrated camera. Each CameraInfo comes just after its picture, as from a real driver."""
    folder.mkdir(exist_ok=True)
    path = folder / (f"{name}.bag" if kind.startswith("ros1") else name)
    with recording(path, kind) as recorder:
        for index, bgr in enumerate(pictures):
            recorder.image("/cam/image_raw", index, bgr)
            recorder.info("/cam/camera_info", index, bgr.shape[1::-1])
    return path


def storage_of(bag):
    return bag if bag.is_file() else next(file for file in bag.iterdir() if file.suffix != ".yaml")


def cut(bag, share):
    data = storage_of(bag).read_bytes()
    storage_of(bag).write_bytes(data[: int(len(data) * share)])
