"""What the parameters amount to. A change builds a new `Configuration`, so no frame sees half of one."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exnet_ros import Detector
from exnet_ros.render.pictures import ExemplarPictures
from exnet_ros.ros.health import Limits
from exnet_ros.ros.parameters import CAMERA_PARAMETERS, as_list, camera_parameter
from exnet_ros.scene import Camera, Mount

MODEL_PARAMETERS = frozenset({"model", "threads", "provider"})


@dataclass(frozen=True)
class CameraOptions:
    detector: Detector  # the shared model, with this camera's region of interest
    file_camera: Camera | None
    rectified: bool
    mount: Mount
    tracking: bool
    exemplars: ExemplarPictures | None  # None leaves them off the debug image
    limits: Limits


@dataclass(frozen=True)
class Configuration:
    detector: Detector
    pictures: ExemplarPictures
    cameras: dict[str, CameraOptions]


def configure(
    values: dict[str, Any],
    cameras: Collection[str],
    previous: Configuration | None = None,
    changed: Collection[str] = (),
) -> Configuration:
    """Check every value, or raise an ExnetError. Files that `previous` read are read again only if named."""
    loaded = previous.detector if previous and MODEL_PARAMETERS.isdisjoint(changed) else _load(values)
    detector = loaded.with_settings(
        min_score=values["min_score"],
        top_w=values["top_w"],
        classes=as_list("classes", values["classes"], str, "[car, cyclist]"),
    )
    if previous and "exemplar_data" not in changed:
        pictures = previous.pictures
    else:
        folders = as_list("exemplar_data", values["exemplar_data"], str, "[/data/kitti]")
        pictures = ExemplarPictures.read(map(_path, folders))
    options = {}
    for camera in cameras:
        own = {name: values[camera_parameter(camera, name)] for name in CAMERA_PARAMETERS}
        file_names = {camera_parameter(camera, name) for name in ("camera_info_file", "rectified")}
        if previous and file_names.isdisjoint(changed):
            file_camera = previous.cameras[camera].file_camera
        elif own["camera_info_file"]:
            file_camera = Camera.read(_path(own["camera_info_file"]), own["rectified"])
        else:
            file_camera = None
        roi = as_list("roi", own["roi"], (int, float), "[0, 100, 1280, 600]")
        options[camera] = CameraOptions(
            detector=detector.with_settings(roi=roi or None),
            file_camera=file_camera,
            rectified=own["rectified"],
            mount=Mount(own["camera_height"] or None, own["camera_pitch"]),
            tracking=values["tracking"],
            exemplars=pictures if values["debug_exemplars"] else None,
            limits=Limits(values["silence_timeout"], values["latency_budget"]),
        )
    return Configuration(detector, pictures, options)


def _load(values: dict[str, Any]) -> Detector:
    path = _path(values["model"]) if values["model"] else None
    detector = Detector.load(path, threads=values["threads"], provider=values["provider"])
    # The first run is slow, and a model that cannot run must fail here and not on the road.
    detector.detect(np.zeros((128, 128, 3), np.uint8))
    return detector


def _path(text: str) -> Path:
    """Camera drivers name their calibration by a file:// URL."""
    return Path(text.removeprefix("file://")).expanduser()
