"""Start the node, play frames to it over DDS, print what it answers and leave an annotated video."""

import argparse
import itertools
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from exnet_ros.demo import drive
from exnet_ros.errors import ExnetError, SettingError
from exnet_ros.ros.peer import Peer, keep_traffic_local, start_node, stop_node, use_profile, wait_for
from exnet_ros.ros.player import Player, header_at
from exnet_ros.scene import Camera
from exnet_ros.scene.unknowns import UNKNOWN_VARIANCE
from exnet_ros.sources import Frame, read_frames
from exnet_ros.sources.video import write_video

PROFILE = Path(__file__).parents[2] / "config" / "fastdds_large_frames.xml"
YAW_VARIANCE = 4 * 6 + 4  # the rotation about the optical frame's y axis
# Frames come as fast as they are answered, and not at a camera's pace.
PATIENT_NODE = {"silence_timeout": 60.0, "latency_budget": 60.0}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make demo", description=__doc__)
    parser.add_argument("input", nargs="?", default="synthetic", help="a video, folder or bag")
    parser.add_argument("--out", type=Path, help="the video to write (default: a free name in out/)")
    args = parser.parse_args()
    try:
        run(frames_of(args.input), args.out or free_name(Path("out")))
    except (ExnetError, OSError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def free_name(folder: Path) -> Path:
    """demo.mp4, or demo-2.mp4 and so on, so that an earlier run's video is kept."""
    names = itertools.chain(["demo.mp4"], (f"demo-{number}.mp4" for number in itertools.count(2)))
    return next(folder / name for name in names if not (folder / name).exists())


def frames_of(source: str) -> Iterator[Frame]:
    if source != "synthetic":
        frames = read_frames(Path(source).expanduser())
        first_camera = None
        for frame in frames:
            first_camera = frame.topic if first_camera is None else first_camera
            if frame.topic == first_camera:
                yield frame
        return
    camera = Camera((drive.FOCAL, drive.FOCAL), drive.CENTRE, frame_size=drive.SIZE)
    for index, drawn in enumerate(drive.synthetic_drive()):
        stamp_ns = round(index / drive.RATE * 1e9)
        yield Frame(
            drawn.bgr, Path(source), f"synthetic_{index:02d}", index, stamp_ns, drive.RATE, camera=camera
        )


def run(frames: Iterator[Frame], video: Path) -> None:
    first = next(frames)  # bad input is refused before anything starts
    keep_traffic_local()
    if PROFILE.exists():
        use_profile(PROFILE)
    namespace = f"/demo_{os.getpid()}"
    node = start_node(namespace, PATIENT_NODE)
    try:
        count, objects = play(itertools.chain([first], frames), namespace, node, video, first.rate)
    finally:
        stop_node(node)
    print(f"\nFrames answered: {count}. Detections: {objects}. Annotated video: {video}")


def play(
    frames: Iterator[Frame], namespace: str, node: subprocess.Popen, video: Path, rate: float
) -> tuple[int, int]:
    """Returns the numbers of frames and of detections."""

    def is_ready() -> bool:
        if node.poll() is not None:
            raise SettingError("the node did not start")
        time.sleep(0.1)
        return player.is_heard()

    peer, count, objects = Peer(namespace), 0, 0
    try:
        player = Player(peer)
        wait_for(is_ready, "the node")
        with write_video(video, rate) as add:
            for frame in frames:
                header = header_at(frame.stamp_ns)
                answer, picture = player.play(frame.bgr, header, frame.camera)
                add(picture)
                print(f"{frame.name}: {'; '.join(map(describe, answer.detections)) or 'nothing'}", flush=True)
                count, objects = count + 1, objects + len(answer.detections)
    finally:
        peer.close()
    return count, objects


def describe(detection: Any) -> str:
    """A Detection2D as, say, "#3 car 0.98 at (640, 228), 12 m, heading +2°". Heading 0 faces away."""
    result, centre = detection.results[0], detection.bbox.center.position
    text = f"#{detection.id} {result.hypothesis.class_id} {result.hypothesis.score:.2f}"
    text += f" at ({centre.x:.0f}, {centre.y:.0f})"
    place, turn = result.pose.pose.position, result.pose.pose.orientation
    if place.z:
        text += f", {math.hypot(place.x, place.y, place.z):.0f} m"
    if result.pose.covariance[YAW_VARIANCE] >= UNKNOWN_VARIANCE:
        return text
    # The body's x axis in the optical frame: its parts to the right and ahead.
    right, ahead = 1 - 2 * (turn.y**2 + turn.z**2), 2 * (turn.x * turn.z - turn.y * turn.w)
    return f"{text}, heading {math.degrees(math.atan2(-right, ahead)):+.0f}°"


if __name__ == "__main__":
    sys.exit(main())
