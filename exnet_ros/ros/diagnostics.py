"""Each camera's health, on /diagnostics and in the log."""

import math
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from exnet_ros.ros.health import ERROR, OK, WARN, Problem

PERIOD = 1.0  # seconds between reports while nothing changes
LOG_PERIOD = 10.0  # seconds before the same problem is logged again
UNLOGGED = {"starting", "not active", "undecodable"}  # the stream logs its own bad frames

Report = tuple[list[Problem], dict[str, str]]


class Diagnostics:
    def __init__(self, node: Node, image_topics: dict[str, str]) -> None:
        self._node, self._image_topics = node, image_topics
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._published: tuple[float, set] = (-math.inf, set())
        self._logged_at: dict[tuple[str, str], float] = {}

    def update(self, reports: dict[str, Report | None]) -> None:
        """Publish at once when a problem comes or goes. A camera with no report is not active."""
        now = time.monotonic()
        idle: Report = ([Problem(WARN, "not active", "the node takes no frames in this state")], {})
        cameras = {camera: reports.get(camera) or idle for camera in self._image_topics}
        state = {(camera, *problem[:2]) for camera, (problems, _) in cameras.items() for problem in problems}
        if state == self._published[1] and now - self._published[0] < PERIOD:
            return
        self._published = now, state
        statuses = [self._status(camera, *report) for camera, report in cameras.items()]
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=statuses))
        for camera, (problems, _) in cameras.items():
            self._log(camera, problems, now)

    def _status(self, camera: str, problems: list[Problem], figures: dict[str, str]) -> DiagnosticStatus:
        level = max((problem.level for problem in problems), default=OK)
        is_blind = level == ERROR or figures.get("frames_answered", "0") == "0"
        worst_first = sorted(problems, key=lambda problem: -problem.level)
        values = {"blind": str(is_blind).lower(), **figures}
        return DiagnosticStatus(
            level=bytes([level]),
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: {camera or 'camera'}",
            hardware_id=self._image_topics[camera],
            message="; ".join(f"{problem.kind}: {problem.detail}" for problem in worst_first) or "ok",
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )

    def _log(self, camera: str, problems: list[Problem], now: float) -> None:
        for _, kind, detail in problems:
            if kind not in UNLOGGED and now - self._logged_at.get((camera, kind), -math.inf) >= LOG_PERIOD:
                self._logged_at[camera, kind] = now
                self._node.get_logger().warning(f"{self._image_topics[camera]}: {kind}: {detail}")
