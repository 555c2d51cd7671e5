"""The node over real DDS: answered share, latency, overload and memory.

    .venv/bin/python benchmarks/node.py ../shared/data/kitti_tracking/image_02/0004 [SECTION ...]

This process is the camera driver, with config/'s Fast DDS profile, and the subscriber. Latency runs from
just before `publish` to the subscriber's callback. The node is calibrated and tracks, as on a vehicle.
"""

import argparse
import itertools
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray

from exnet_ros import Detector
from exnet_ros.ros.outputs import image_message
from exnet_ros.ros.peer import Peer, keep_traffic_local, start_node, stop_node, use_profile, wait_for
from exnet_ros.ros.player import camera_info, header_at
from exnet_ros.scene import Camera
from exnet_ros.sources import read_frames

SECTIONS = ("rate", "cameras", "overload", "memory")
KITTI_FOCAL = 721.5
WARM_UP = 2.0  # seconds of each run that are not counted
SMALL = (slice(140, 268), slice(400, 816))  # the middle of a KITTI frame, for the long run


class Driver:
    """One camera's publishers, and the latency of each answer."""

    def __init__(self, peer: Peer, name: str, frames: list[np.ndarray]) -> None:
        height, width = frames[0].shape[:2]
        camera = Camera((KITTI_FOCAL, KITTI_FOCAL), (width / 2, height / 2), frame_size=(width, height))
        self._info = camera_info(camera)
        self._messages = itertools.cycle([image_message(bgr, header_at(0)) for bgr in frames])
        self._images = peer.node.create_publisher(Image, f"{name}/image_raw", 5)
        self._infos = peer.node.create_publisher(CameraInfo, f"{name}/camera_info", 5)
        self.latencies: dict[int, float] = {}  # milliseconds, by the frame's stamp
        self.answered = threading.Event()
        # Raw, because the subscriber's own unpacking is not the node's time.
        peer.node.create_subscription(Detection2DArray, f"exnet/{name}/detections", self._hear, 100, raw=True)

    def send(self) -> int:
        message = next(self._messages)
        stamp = time.time_ns()
        message.header = self._info.header = header_at(stamp)
        self._images.publish(message)
        self._infos.publish(self._info)
        return stamp

    def _hear(self, data: bytes) -> None:
        now = time.time_ns()
        seconds, nanoseconds = np.frombuffer(data, "<u4", count=2, offset=4).tolist()  # the header's stamp
        stamp = seconds * 10**9 + nanoseconds
        self.latencies[stamp] = (now - stamp) / 1e6
        self.answered.set()


@contextmanager
def session(
    frames: list[np.ndarray], cameras: int, parameters: dict
) -> Iterator[tuple[list[Driver], subprocess.Popen]]:
    names, namespace = [f"camera{number}" for number in range(cameras)], f"/benchmark_{os.getpid()}"
    node = start_node(namespace, parameters | {"cameras": names}, ["--log-level", "error"])
    use_profile(Path(__file__).parents[1] / "config" / "fastdds_large_frames.xml")
    peer = Peer(namespace)
    del os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"]  # the node runs without it
    try:
        drivers = [Driver(peer, name, frames) for name in names]
        for driver in drivers:
            wait_for(lambda driver=driver: driver.send() and driver.answered.wait(0.2), "the node")
        yield drivers, node
    finally:
        stop_node(node)
        peer.close()


def play(drivers: list[Driver], rate: float, seconds: float) -> list[list[int]]:
    """Trigger every camera together, `rate` times a second. Returns each camera's stamps."""
    sent, start = [], time.monotonic()
    for tick in range(round(rate * seconds)):
        time.sleep(max(start + tick / rate - time.monotonic(), 0))
        sent.append([driver.send() for driver in drivers])
    return np.transpose(sent).tolist()


def resident_mb(node: subprocess.Popen) -> float:
    pages = int(Path(f"/proc/{node.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def own_time(detector: Detector, frames: list[np.ndarray]) -> float:
    """The median milliseconds of `detect`, with no ROS around it."""
    times = []
    for bgr in frames[:5] + frames:
        start = time.perf_counter()
        detector.detect(bgr)
        times.append(time.perf_counter() - start)
    return float(np.median(times[5:])) * 1e3


def paced(
    frames: list[np.ndarray], parameters: dict, seconds: float, own: float, cameras: int, rate: float
) -> None:
    with session(frames, cameras, parameters) as (drivers, node):
        play(drivers, rate, WARM_UP)
        before = resident_mb(node)
        stamps = play(drivers, rate, seconds)
        after = resident_mb(node)
        time.sleep(0.5)
    heard = [
        [d.latencies[s] for s in sent if s in d.latencies] for d, sent in zip(drivers, stamps, strict=True)
    ]
    median, p99 = np.percentile(np.concatenate(heard), [50, 99])
    reached = (len(stamps[0]) - 1) / (stamps[0][-1] - stamps[0][0]) * 1e9
    shares = ", ".join(f"{len(each) / len(stamps[0]):.1%}" for each in heard)
    print(f"  {cameras} × {reached:.1f} Hz, {len(stamps[0])} frames each; answered {shares}")
    print(f"  latency: median {median:.1f} ms, {median - own:+.1f} over the detector's {own:.1f}")
    print(f"  latency: p99 {p99:.1f} ms, {p99 / own:.2f} frame times")
    print(f"  memory: {before:.1f} to {after:.1f} MB ({after / before - 1:+.2%})")


def long_run(frames: list[np.ndarray], parameters: dict, count: int) -> None:
    with session([bgr[SMALL] for bgr in frames], 1, parameters) as ((driver,), node):
        memory = []
        for _ in range(10):
            for _ in range(count // 10):
                driver.answered.clear()
                driver.send()
                if not driver.answered.wait(10):
                    raise TimeoutError("a frame was not answered")
            memory.append(resident_mb(node))
    print(f"  {count} frames of 416×128; MB after each tenth: {' '.join(f'{mb:.1f}' for mb in memory)}")
    print(f"  growth after the first tenth: {memory[-1] / memory[0] - 1:+.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("frames", type=Path, help="a folder of KITTI frames")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=20, help="of each paced run")
    parser.add_argument("--count", type=int, default=20_000, help="frames in the memory run")
    parser.add_argument("--model", default="")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}")

    keep_traffic_local()
    frames = [frame.bgr for frame in itertools.islice(read_frames(args.frames), 100)]
    parameters = {"model": args.model, "threads": args.threads}
    detector = Detector.load(args.model or None, threads=args.threads)
    for section in args.sections or SECTIONS:
        print(section, flush=True)
        if section == "memory":
            long_run(frames, parameters, args.count)
            continue
        own = own_time(detector, frames)
        cameras, rate = {"rate": (1, 30), "cameras": (4, 10), "overload": (1, 5 * 1e3 / own)}[section]
        paced(frames, parameters, args.seconds, own, cameras, rate)


if __name__ == "__main__":
    main()
