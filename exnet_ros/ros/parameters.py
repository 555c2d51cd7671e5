"""The node's parameters: their names, defaults, ranges and descriptions."""

from typing import Any, NamedTuple

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from exnet_ros.errors import SettingError
from exnet_ros.runtime import Runtime
from exnet_ros.settings import MAX_TOP_W, Settings


class Spec(NamedTuple):
    default: Any
    description: str
    limits: tuple[float, float] | None = None
    read_only: bool = False


_DEFAULTS = Settings()

NODE_PARAMETERS = {
    "autostart": Spec(True, "Configure and activate at start. False waits for a manager.", read_only=True),
    "cameras": Spec([], "Names of several cameras. Empty means one camera with no name.", read_only=True),
    "image_transport": Spec("raw", "raw or compressed.", read_only=True),
    "model": Spec("", "Path of a model file. Empty means the shipped model."),
    "threads": Spec(1, "Threads that onnxruntime uses for one frame.", (1, 256)),
    "provider": Spec(Runtime.provider, "onnxruntime's execution provider."),
    "min_score": Spec(float(_DEFAULTS.min_score), "Lowest probability that is published.", (0.0, 1.0)),
    "top_w": Spec(_DEFAULTS.top_w, "Windows of each class that the cascade passes.", (1, MAX_TOP_W)),
    "classes": Spec([], "Class names to publish. Empty means all."),
    "tracking": Spec(True, "Give objects ids, and smooth their range and heading."),
    "debug_exemplars": Spec(False, "Show the exemplars behind the detections on the debug image."),
    "exemplar_data": Spec([], "Data sets that hold the exemplars' pictures, for debug_exemplars."),
    "silence_timeout": Spec(0.6, "Seconds with no new picture before a camera is blind.", (0.01, 3600.0)),
    "latency_budget": Spec(0.1, "Seconds from a frame's arrival to its answer.", (0.0001, 3600.0)),
}

CAMERA_PARAMETERS = {
    "roi": Spec([], "Search only [left, top, right, bottom], in pixels. Empty means the whole frame."),
    "camera_info_file": Spec("", "A camera_info YAML file, used in place of the camera_info topic."),
    "rectified": Spec(False, "Frames are rectified, so P describes them. Defaults by the topic's name."),
    "camera_height": Spec(0.0, "Metres from the road up to the lens. 0 means unknown.", (0.0, 100.0)),
    "camera_pitch": Spec(0.0, "Radians by which the camera looks down.", (-1.57, 1.57)),
}


def camera_parameter(camera: str, name: str) -> str:
    """`front.roi` for the camera `front`, and `roi` for the camera with no name."""
    return f"{camera}.{name}" if camera else name


def declare(node: Node, specs: dict[str, Spec], camera: str = "") -> None:
    """Raises SettingError if a value from the command line or a file has the wrong type or range."""
    for name, spec in specs.items():
        # An empty list has no element type in ROS, so lists are checked by `as_list` instead.
        descriptor = ParameterDescriptor(
            description=spec.description,
            read_only=spec.read_only,
            dynamic_typing=isinstance(spec.default, list),
        )
        if spec.limits:
            low, high = spec.limits
            if isinstance(spec.default, int):
                descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
            else:
                descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        try:
            node.declare_parameter(camera_parameter(camera, name), spec.default, descriptor)
        except ParameterException as error:
            raise SettingError(str(error)) from None


def current_values(node: Node) -> dict[str, Any]:
    return {name: node.get_parameter(name).value for name in node.get_parameters_by_prefix("")}


def as_list(name: str, value: Any, kind: type | tuple[type, ...], example: str) -> tuple:
    """A list parameter's items. `[""]` and `""` are empty, since a parameter file cannot hold `[]`."""
    if value is None or value in ("", [""]):
        return ()
    items = tuple(value) if hasattr(value, "__len__") and not isinstance(value, str) else None
    if items is None or not all(isinstance(item, kind) and not isinstance(item, bool) for item in items):
        raise SettingError(f"{name} must be a list such as {example}, not {value!r}")
    return items
