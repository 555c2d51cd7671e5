"""Calibration files, as the fields of `Camera.from_info`."""

import re
from pathlib import Path
from typing import Any

import yaml

from exnet_ros.errors import CalibrationError

MAX_BYTES = 1 << 20
# P2 in the object, tracking and odometry sets; P_rect_02 in the raw recordings.
KITTI_LINE = re.compile(r"^[ \t]*(P2|P_rect_02|S_rect_02)\b[ \t]*:?(.*)$", re.MULTILINE | re.IGNORECASE)
# Each field's name in a calibration file, and in the output of `ros2 topic echo`.
YAML_NAMES = {
    "width": "image_width",
    "height": "image_height",
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "p": "projection_matrix",
    "distortion_model": "distortion_model",
}


class _Loader(yaml.BaseLoader):
    """Leaves every value a string, takes the tags that OpenCV puts on matrices, and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if self.construct_object(value) != mapping[key.value]:
                raise CalibrationError(f"it gives {key.value} twice, first on line {key.start_mark.line + 1}")
        return mapping


def read_calibration(path: Path) -> tuple[dict[str, Any], bool]:
    """The file's fields, and whether it is one of KITTI's."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CalibrationError("it is over 1 MB, too large for a calibration file")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise CalibrationError(f"cannot read it: {error.strerror}") from None
    if "\0" in text:
        raise CalibrationError("it is not UTF-8 text")
    lines = [(name.lower(), rest.partition("#")[0].split()) for name, rest in KITTI_LINE.findall(text)]
    if any(len(numbers) > 1 for _, numbers in lines):
        return _kitti_fields(lines), True
    return _yaml_fields(text), False


def _kitti_fields(lines: list[tuple[str, list[str]]]) -> dict[str, Any]:
    matrices = {tuple(numbers) for name, numbers in lines if name != "s_rect_02"}
    if len(matrices) != 1:
        raise CalibrationError(f"it has {len(matrices)} different P2 lines, not one")
    return {
        "p": matrices.pop(),
        **dict(zip(("width", "height"), dict(lines).get("s_rect_02", ()), strict=False)),
    }


def _yaml_fields(text: str) -> dict[str, Any]:
    text = text.removeprefix("%YAML:1.0").replace("\N{NO-BREAK SPACE}", " ").expandtabs(2)
    try:
        documents = list(filter(None, yaml.load_all(text, _Loader)))
    except (yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise CalibrationError(f"it has no KITTI P2 line, and is not valid YAML: {reason}") from None
    cameras = [_document_fields(_lower_keys(document)) for document in documents or [{}]]
    if any(camera != cameras[0] for camera in cameras):
        raise CalibrationError("it holds several different calibrations; keep one")
    return cameras[0]


def _document_fields(entries: dict[str, Any]) -> dict[str, Any]:
    fields = {
        field: _lower_keys(entries[key]).get("data", entries[key])
        for field, name in YAML_NAMES.items()
        for key in (field, name)
        if key in entries
    }
    if "k" not in fields and "p" not in fields:
        raise CalibrationError("it has neither camera_info's camera_matrix nor KITTI's P2 line")
    if "d" not in fields and "distortion_model" in fields:
        raise CalibrationError("it names a distortion_model but has no distortion_coefficients")
    roi = _lower_keys(entries.get("roi"))
    return fields | {
        "distortion_model": str(fields.get("distortion_model", "plumb_bob")),
        "binning": (entries.get("binning_x", 0), entries.get("binning_y", 0)),
        "roi": tuple(roi.get(key, 0) for key in ("x_offset", "y_offset", "width", "height")),
    }


def _lower_keys(node: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in node.items()} if isinstance(node, dict) else {}
