"""One camera: its subscriptions, its worker, its tracks and its health."""

import time
import traceback
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from exnet_ros.errors import ExnetError
from exnet_ros.render.exemplar_band import draw_explained
from exnet_ros.render.overlay import draw_detections
from exnet_ros.ros.calibration import Calibration
from exnet_ros.ros.configuration import CameraOptions
from exnet_ros.ros.health import ERROR, WARN, Health, Problem
from exnet_ros.ros.inputs import CameraInput, Follower
from exnet_ros.ros.outputs import CameraOutputs
from exnet_ros.ros.worker import Worker
from exnet_ros.scene import Scene

LOG_PERIOD = 1.0  # seconds between two lines about one camera's bad frames


class CameraStream:
    """Exists from configure to cleanup, and takes frames between `start` and `stop`.

    The executor only hands frames over. Everything slow happens on the camera's own thread.
    """

    def __init__(self, node: Node, name: str, source: CameraInput, options: CameraOptions) -> None:
        self.options = options  # replaced whole, and read once a frame
        self._node, self._source = node, source
        self._outputs = CameraOutputs(node, name)
        self._scene = Scene()
        self._health = Health(time.monotonic())
        self._running: tuple[Follower, Worker] | None = None
        self._calibration = Calibration()
        self._debug_images = 0
        self._logged_at = -np.inf
        self._info_input = Follower(node, CameraInfo, source.info_topic, self._take_info, latched=True)

    def start(self) -> None:
        self._health = Health(time.monotonic())
        self._scene.reset()
        topic, image_type = self._source.image_topic, self._source.image_type
        frames = Follower(self._node, image_type, topic, self._take_frame, latched=False)
        self._running = frames, Worker(topic, self._serve)

    def stop(self) -> None:
        if self._running:
            (frames, worker), self._running = self._running, None
            frames.close()
            worker.stop()

    def close(self) -> None:
        self.stop()
        self._info_input.close()
        self._outputs.close()

    def follow_publishers(self) -> None:
        self._info_input.follow()
        if self._running:
            self._running[0].follow()

    def report(self) -> tuple[list[Problem], dict[str, str]] | None:
        """What is wrong, and the figures. None while the stream is stopped."""
        if not self._running:
            return None
        (frames, worker), now = self._running, time.monotonic()
        problems = self._health.problems(now, self.options.limits, worker.busy_since)
        figures = self._health.figures(now)
        if problems and problems[0].kind == "silent":
            problems[0] = Problem(ERROR, "silent", f"{problems[0].detail}: {frames.why_silent()}")
        elif figures["frames_received"] == "0":
            problems.append(Problem(WARN, "starting", "waiting for the first frame"))
        if self._calibration.fault:
            problems.append(Problem(WARN, "bad calibration", self._calibration.fault))
        return problems, figures | {
            "calibrated": str(self._scene.camera is not None).lower(),
            "reliability": frames.reliability,
            "debug_images_drawn": str(self._debug_images),
        }

    def _take_frame(self, message: Any, lost: int) -> None:
        if self._running:
            now = time.monotonic()
            self._health.arrived(now, lost, displaced=self._running[1].offer(message, now))

    def _take_info(self, info: CameraInfo, _lost: int) -> None:
        self._calibration.info = info

    def _serve(self, message: Any, arrived_at: float) -> None:
        try:
            self._answer(message, arrived_at, self.options)
        except Exception as error:  # whatever it is, it costs this frame alone
            is_expected, now = isinstance(error, ExnetError), time.monotonic()
            self._health.failed(now, str(error) if is_expected else repr(error))
            if now - self._logged_at >= LOG_PERIOD:
                self._logged_at = now
                cause = error if is_expected else traceback.format_exc()
                self._node.get_logger().error(f"dropped a frame on {self._source.image_topic}: {cause}")

    def _answer(self, message: Any, arrived_at: float, options: CameraOptions) -> None:
        bgr, header = self._source.decode(message), message.header
        size, stamp = (bgr.shape[1], bgr.shape[0]), header.stamp.sec + header.stamp.nanosec * 1e-9
        is_watched = self._outputs.is_heard("debug_image")
        if is_watched and options.exemplars:
            found, explanations = options.detector.explain(bgr)
        else:
            found, explanations = options.detector.detect(bgr), None

        scene = self._scene
        scene.camera = self._calibration.camera(size, options.file_camera, options.rectified)
        scene.tracking, scene.mount = options.tracking, options.mount
        found = scene.update(found, stamp, size)
        calibrated = scene.camera is not None
        self._outputs.publish(found, header, calibrated)
        self._health.answered(arrived_at, time.monotonic(), len(found))

        # The answer is out, so nothing below delays it.
        self._health.inspect(bgr, arrived_at)
        if calibrated and self._outputs.is_heard("markers"):
            self._outputs.publish_markers(found, header)
        if is_watched:
            if explanations is None:
                picture = draw_detections(bgr, found)
            else:
                picture = draw_explained(bgr, found, explanations, options.exemplars)
            self._debug_images += 1
            self._outputs.publish_picture(picture, header)
