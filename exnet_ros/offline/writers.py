"""The output formats. Each opens in a staging folder, and yields a function that adds one frame."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from exnet_ros.datasets.kitti import result_text
from exnet_ros.detections import Detections
from exnet_ros.render.overlay import draw_detections
from exnet_ros.scene import kitti_poses
from exnet_ros.sources import Frame
from exnet_ros.sources.video import write_video

Add = Callable[[Frame, Detections], None]


@contextmanager
def _jsonl(folder: Path, name: str) -> Iterator[Add]:
    with (folder / name).open("w") as file:
        yield lambda frame, found: print(json.dumps(frame_record(frame, found), allow_nan=False), file=file)


def frame_record(frame: Frame, found: Detections) -> dict[str, Any]:
    """One line of JSON Lines. What is unknown is None."""
    columns = {
        "label": found.labels.tolist(),
        "score": _plain(found.scores, 6),
        "box": _plain(found.boxes, 3),
        "alpha": _plain(found.alphas, 5),
        "id": [track if track >= 0 else None for track in found.ids.tolist()],
        "position": _plain(found.positions, 4),
        "size": _plain(found.sizes, 4),
        "orientation": _plain(found.orientations, 6),
        "variances": _plain(found.covariances.diagonal(axis1=1, axis2=2), 6),
    }
    return {
        "source": str(frame.source),
        "topic": frame.topic or None,
        "frame": frame.index,
        "stamp": frame.stamp,
        "stamp_ns": frame.stamp_ns,
        "frame_id": frame.frame_id or None,
        "width": frame.size[0],
        "height": frame.size[1],
        "detections": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }


def _plain(column: np.ndarray, decimals: int) -> list:
    is_known = np.isfinite(column).all(axis=tuple(range(1, column.ndim)))
    return [
        row if known else None for row, known in zip(column.round(decimals).tolist(), is_known, strict=True)
    ]


@contextmanager
def _kitti(folder: Path, name: str) -> Iterator[Add]:
    def add(frame: Frame, found: Detections) -> None:
        (folder / f"{frame.name}.txt").write_text(result_text(found, *kitti_poses(found)), encoding="utf-8")

    yield add


@contextmanager
def _video(folder: Path, name: str) -> Iterator[Add]:
    videos: dict[str, Callable[[np.ndarray], None]] = {}

    def add(frame: Frame, found: Detections) -> None:
        camera, path = frame.camera_name.replace("/", "-"), folder / name
        if camera not in videos:
            path = path.with_stem(f"{path.stem}.{camera}") if camera else path
            videos[camera] = stack.enter_context(write_video(path, frame.rate))
        videos[camera](draw_detections(frame.bgr, found))

    with ExitStack() as stack:
        yield add


def _bag(folder: Path, name: str) -> AbstractContextManager[Add]:
    from exnet_ros.offline.bag_writer import write_bag  # rosbags is slow to import

    return write_bag(folder, name)


WRITERS: dict[str, Callable[[Path, str], AbstractContextManager[Add]]] = {
    "kitti": _kitti,
    "jsonl": _jsonl,
    "bag": _bag,
    "video": _video,
}
