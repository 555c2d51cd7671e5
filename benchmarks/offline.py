"""The rate of `exnet detect` in one process and in two, and its memory on a bag ten times as long.

python benchmarks/offline.py ../shared/data/kitti_tracking/image_02/0004                # a quick look
python benchmarks/offline.py ../shared/data/kitti_tracking/image_02/0004 --frames 300   # docs/offline.md
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

RECORDINGS = 4


def write_bag(path: Path, pictures: list[Path], count: int) -> Path:
    """An MCAP bag of `count` compressed frames at 10 Hz, going round the pictures."""
    store, kind = get_typestore(Stores.ROS2_JAZZY), "sensor_msgs/msg/CompressedImage"
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connection = writer.add_connection("/camera/image_raw/compressed", kind, typestore=store)
        for index, picture in zip(range(count), itertools.cycle(pictures)):
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(index * 10**8, 10**9))
            header = store.types["std_msgs/msg/Header"](stamp, "camera")
            message = store.types[kind](header, picture.suffix[1:], np.fromfile(picture, np.uint8))
            writer.write(connection, index * 10**8, store.serialize_cdr(message, kind))
    return path


def run_detect(*words: object) -> tuple[float, float]:
    """The whole command's seconds, start-up included, and its peak resident megabytes."""
    command = [sys.executable, "-m", "exnet_ros.cli.main", "detect", "--overwrite", *map(str, words)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("exnet detect failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pictures", type=Path, help="a folder of JPEG or PNG frames")
    parser.add_argument("--frames", type=int, default=20, help="in each bag")
    parser.add_argument("--rounds", type=int, default=1, help="the median of this many is reported")
    args = parser.parse_args()
    pictures = sorted(args.pictures.iterdir())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bags = [write_bag(folder / f"drive{index}", pictures, args.frames) for index in range(RECORDINGS)]
        out = ["--out", folder / "out.jsonl"]
        short = run_detect(bags[0], *out)[1]  # also fills the disk's and numba's caches
        long = run_detect(write_bag(folder / "long", pictures, 10 * args.frames), *out)[1]
        rounds = [
            [run_detect(*bags, *out, "--workers", count)[0] for count in (1, 2)] for _ in range(args.rounds)
        ]
    one, two = RECORDINGS * args.frames / np.median(rounds, axis=0)
    print(f"{RECORDINGS} bags of {args.frames} frames, 1 process:   {one:.1f} frames/s")
    print(
        f"{RECORDINGS} bags of {args.frames} frames, 2 processes: {two:.1f} frames/s ({two / one:.2f} times)"
    )
    print(f"peak memory, {args.frames} frames: {short:.0f} MB; {10 * args.frames} frames: {long:.0f} MB")


if __name__ == "__main__":
    main()
