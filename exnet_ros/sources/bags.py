"""Camera frames from ROS 1 and ROS 2 bags, with no ROS installed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from exnet_ros.errors import CalibrationError, FrameError
from exnet_ros.ros.decoding import decode_compressed, decode_image
from exnet_ros.scene import Camera, is_rectified
from exnet_ros.sources.bag_files import Bag, open_bag
from exnet_ros.sources.frame import DEFAULT_RATE, Frame, OnBadFrame
from exnet_ros.sources.salvage import Message

DECODERS = {"sensor_msgs/msg/Image": decode_image, "sensor_msgs/msg/CompressedImage": decode_compressed}
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
_DEPTH = re.compile(r"^(16UC1|16SC1|32FC1|64FC1)|compressedDepth")

Parse = Callable[[Message], Any]


def bag_frames(path: Path, topics: Sequence[str], on_bad_frame: OnBadFrame) -> Iterator[Frame]:
    """The frames of the given topics, or of every camera, in the order of recording.

    A broken bag gives the frames that it has, and then a FrameError that says where it broke.
    """
    with open_bag(path) as bag:
        parse = _parser(bag)
        counts = _camera_topics(path, bag, topics, parse)
        stem, names = path.stem if path.is_file() else path.name, _camera_names(list(counts))
        infos = {topic: _info_topic(topic, bag) for topic in counts}
        # Drivers publish a CameraInfo just after its picture, so the first picture needs a look ahead.
        latest = {info: _first(bag, info) for info in infos.values() if info}
        cameras: dict[str, Camera | None] = {}
        seen: Counter[str] = Counter()
        place = "before the first frame"
        for message in _located(bag.messages({*counts, *latest}), lambda: f"{path} broke {place}"):  # noqa: B023
            topic, index = message.topic, seen[message.topic]
            if message.type == CAMERA_INFO:
                latest[topic] = message
            if topic not in counts or message.type not in DECODERS:
                continue
            seen[topic] += 1
            place = f"after frame {index} of {topic}, recorded at {message.recorded_ns / 1e9:.3f} s"
            try:
                image = parse(message)
                bgr = DECODERS[message.type](image)
            except FrameError as error:
                on_bad_frame(FrameError(f"{path}, frame {index} of {topic}: {error}"))
                continue
            camera, fault = _camera(latest.get(infos[topic]), parse, topic, bgr.shape[1], bgr.shape[0])
            if camera != cameras.get(topic):  # an equal one already has its lens tables
                cameras[topic] = camera
            yield Frame(
                bgr,
                source=path,
                name="_".join(filter(None, [stem, names[topic].replace("/", "-"), f"{index:06d}"])),
                index=index,
                stamp_ns=image.header.stamp.sec * 10**9 + image.header.stamp.nanosec,
                rate=_rate(counts[topic], bag.seconds),
                topic=topic,
                camera_name=names[topic],
                frame_id=image.header.frame_id,
                recorded_ns=message.recorded_ns,
                camera=cameras.get(topic),
                camera_fault=fault,
            )


def _located(messages: Iterator[Message], where: Callable[[], str]) -> Iterator[Message]:
    try:
        yield from messages
    except FrameError as error:
        raise FrameError(f"{where()}: {error}") from None


def _parser(bag: Bag) -> Parse:
    store = get_typestore(Stores.ROS1_NOETIC if bag.is_ros1 else Stores.ROS2_JAZZY)
    deserialize = store.deserialize_ros1 if bag.is_ros1 else store.deserialize_cdr

    def parse(message: Message) -> Any:
        try:
            return deserialize(message.data, message.type)
        except (SerdeError, AssertionError, ValueError, IndexError):
            raise FrameError(f"its bytes are not a {message.type}") from None

    return parse


def _first(bag: Bag, topic: str) -> Message | None:
    with suppress(FrameError):
        return next(bag.messages([topic]), None)
    return None


def _camera_topics(path: Path, bag: Bag, asked: Sequence[str], parse: Parse) -> dict[str, int]:
    """The topics to read, each with its number of frames."""
    counts = {topic: count for (topic, kind), count in bag.counts.items() if kind in DECODERS and count}
    if asked:
        chosen = [topic for topic in counts if topic.strip("/") in {name.strip("/") for name in asked}]
    else:
        cameras = [topic for topic in counts if not _is_depth(_first(bag, topic), parse)]
        cameras = [topic for topic in cameras if not topic.endswith("/debug_image")] or cameras
        # A camera that was recorded both raw and compressed is read once.
        fullest_last = sorted(cameras, key=lambda topic: (counts[topic], -len(topic)))
        chosen = list({topic.removesuffix("/compressed"): topic for topic in fullest_last}.values())
    if not chosen:
        if bag.fault and not bag.counts:
            raise FrameError(f"{path} cannot be read: {bag.fault}")
        listed = "".join(
            f"\n  {topic}  {kind}  {count}" for (topic, kind), count in sorted(bag.counts.items())
        )
        raise FrameError(
            f"{path} has no pictures{' on ' + ' or '.join(asked) if asked else ''}"
            f"{f' ({bag.fault})' if bag.fault else ''}. Its topics:{listed or ' none'}"
        )
    return {topic: counts[topic] for topic in chosen}


def _camera_names(topics: list[str]) -> dict[str, str]:
    """Nothing for a lone topic, else each one's namespace, or its whole name where those are not distinct."""
    if len(topics) == 1:
        return {topics[0]: ""}
    whole = [re.sub(r"[^\w/]", "_", topic.strip("/")) for topic in topics]
    spaces = [name.removesuffix("/compressed").rpartition("/")[0] for name in whole]
    return dict(zip(topics, spaces if len(set(spaces) - {""}) == len(topics) else whole, strict=True))


def _is_depth(message: Message | None, parse: Parse) -> bool:
    with suppress(FrameError):
        image = message and parse(message)
        return bool(_DEPTH.search(getattr(image, "encoding", "") or getattr(image, "format", "")))
    return False


def _info_topic(image_topic: str, bag: Bag) -> str:
    folder, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    beside = (f"{folder}{slash}camera_info", f"{image_topic.rpartition('/')[0]}/camera_info")
    return next((topic for topic in beside if bag.counts.get((topic, CAMERA_INFO))), "")


def _camera(
    info: Message | None, parse: Parse, topic: str, width: int, height: int
) -> tuple[Camera | None, str]:
    """The camera, or why there is none though the bag has a CameraInfo."""
    if info is None:
        return None, ""
    try:
        camera = Camera.from_message(parse(info), rectified=is_rectified(topic))
        camera.check_frame_size(width, height)
    except (CalibrationError, FrameError) as error:
        return None, f"{info.topic}: {error}"
    return camera, ""


def _rate(count: int, seconds: float) -> float:
    rate = (count - 1) / seconds if seconds > 0 else 0
    return rate if 0.1 <= rate <= 1000 else DEFAULT_RATE
