"""Time `Detector.detect` and the peer, interleaved on the same frames. Run it on a quiet machine.

python benchmarks/speed.py ../shared/data yolox_nano.onnx
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from peer import Peer

from exnet_ros import Detector
from exnet_ros.datasets import read_set
from exnet_ros.settings import Settings
from exnet_ros.sources import read_frames
from exnet_ros.sources.images import read_image

FRAMES = 30
START_UP = """
import sys, cv2
from exnet_ros import Detector
detector = Detector.load(sys.argv[2] or None)
for number, path in enumerate(sorted(__import__("pathlib").Path(sys.argv[1]).iterdir())):
    detector.detect(cv2.imread(str(path)))
    if number == 0:
        print(flush=True)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def scenes(data: Path) -> dict[str, list[np.ndarray]]:
    val = read_set(data / "kitti", "val").frames
    usual = [read_image(frame.image) for frame in val[:: len(val) // FRAMES]]
    crowded = [read_image(frame.image) for frame in sorted(val, key=lambda f: -len(f.boxes))[:FRAMES]]
    motorway = [frame.bgr for frame in islice(read_frames(data / "videos/udacity_test_video.mp4"), FRAMES)]
    return {
        "320×240": [
            cv2.resize(bgr[:, 160:1120], (320, 240), interpolation=cv2.INTER_AREA) for bgr in motorway
        ],
        "640×480": [
            cv2.resize(bgr[:, 160:1120], (640, 480), interpolation=cv2.INTER_AREA) for bgr in motorway
        ],
        "640×480, crowded": [cv2.resize(bgr[:, 370:870], (640, 480)) for bgr in crowded],
        "1242×375": [cv2.resize(bgr, (1242, 375)) for bgr in usual],
        "1242×375, empty": [np.full((375, 1242, 3), 90, np.uint8)] * FRAMES,
        "1242×375, crowded": [cv2.resize(bgr, (1242, 375)) for bgr in crowded],
        "1280×720": motorway,
        "1920×1080": [cv2.resize(bgr, (1920, 1080)) for bgr in motorway],
        "3840×2160": [cv2.resize(bgr, (3840, 2160)) for bgr in motorway[:4]],
    }


def interleaved(detectors: list[tuple[Detector | Peer, int]], frames: list[np.ndarray]) -> np.ndarray:
    """The median milliseconds of each detector, given with its thread count."""
    seconds = []
    for bgr in frames[:2] + frames:
        for detector, threads in detectors:
            cv2.setNumThreads(threads)
            started = time.perf_counter()
            detector.detect(bgr)
            seconds.append(time.perf_counter() - started)
    return 1000 * np.median(np.reshape(seconds, (-1, len(detectors)))[2:], axis=0)


def side_by_side(detector: Detector, frames: list[np.ndarray]) -> float:
    """How many times the frame rate grows when two threads each take a frame of their own."""
    cv2.setNumThreads(1)
    seconds = []
    for workers in (1, 2) * 3:
        started = time.perf_counter()
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(detector.detect, frames))
        seconds.append(time.perf_counter() - started)
    return float(np.median(np.divide(seconds[::2], seconds[1::2])))


def whole_programs(folder: Path, model: str) -> None:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", START_UP, folder, model], stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        first = time.perf_counter() - started
        megabytes = int(program.stdout.read()) * 1024 / 1e6
        print(f"first result {first:.2f} s after Python starts; peak memory {megabytes:.0f} MB")
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            sys.executable,
            "-m",
            "exnet_ros.cli.main",
            "detect",
            folder,
            "--out",
            f"{scratch}/out.jsonl",
        ]
        started = time.perf_counter()
        subprocess.run(command + ["--model", model] * bool(model), check=True, capture_output=True)
        print(f"exnet detect on {len([*folder.iterdir()])} JPEGs: {time.perf_counter() - started:.2f} s")


def main(args: argparse.Namespace) -> None:
    ours = [(Detector.load(args.model, threads), threads) for threads in (1, 2)]
    peers = [(Peer(args.peer, Settings.min_score), 1)]
    print("| frame | exnet, ms | YOLOX-nano, ms | ratio | two threads, ms | gain | two frames at once |")
    for title, frames in scenes(args.data).items():
        one, two, peer = interleaved(ours + peers, frames)
        both = side_by_side(ours[0][0], frames)
        print(f"| {title} |", *(f"{x:.2f} |" for x in (one, peer, peer / one, two, one / two, both)))
    whole_programs(args.data / "kitti_tracking/image_02/0004", str(args.model or ""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--model", type=Path)
    main(parser.parse_args())
