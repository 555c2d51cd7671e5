"""The real node in a process of its own, and a peer that talks to it over DDS."""

import itertools
import os
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from exnet_ros.demo.drive import synthetic_drive
from exnet_ros.ros.outputs import image_message
from exnet_ros.ros.peer import Peer, keep_traffic_local, start_node, stop_node, use_profile, wait_for
from exnet_ros.ros.player import header_at

CONFIG = Path(__file__).parents[1] / "config"
RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OK, WARN, ERROR = (bytes([level]) for level in range(3))
_numbers = itertools.count(1)


@cache
def road():
    """A 1280×400 frame with cars in it."""
    return next(synthetic_drive(range(20, 21))).bgr


def noise(width=64, height=48):
    """A small frame that differs from every other."""
    return np.random.default_rng(next(_numbers)).integers(60, 190, (height, width, 3), np.uint8)


def fresh_header(stamp_ns=None):
    """One that no other frame has, so that its answer can be picked out."""
    number = next(_numbers)
    return header_at(number * 10**7 if stamp_ns is None else stamp_ns, f"frame_{number}")


def frame(bgr=None, stamp_ns=None):
    return image_message(noise() if bgr is None else bgr, fresh_header(stamp_ns))


def boxes_of(answer):
    rows = [
        (d.bbox.center.position.x, d.bbox.center.position.y, d.bbox.size_x, d.bbox.size_y)
        for d in answer.detections
    ]
    centres, sides = np.hsplit(np.reshape(rows, (-1, 4)), 2)
    return np.hstack([centres - sides / 2, centres + sides / 2])


def values_of(status):
    return {pair.key: pair.value for pair in status.values}


def reply_to(message, heard):
    return next((reply for reply in heard if reply.header == message.header), None)


class Feed:
    """A camera driver's publisher, and a subscriber to the answers."""

    def __init__(self, peer, topic, answers, qos, kind):
        self.publisher = peer.node.create_publisher(kind, topic, qos)
        self.answers = peer.listen(Detection2DArray, answers)

    def connect(self, make=frame):
        """Send frames until one is answered: discovery takes a moment."""
        sent = []

        def is_answered():
            sent.append(make())
            self.publisher.publish(sent[-1])
            time.sleep(0.05)
            return any(reply_to(message, self.answers) for message in sent)

        wait_for(is_answered, "the first answer")
        self.ask(make())
        return self

    def ask(self, message):
        """Send one frame, once, and return its answer."""
        self.publisher.publish(message)
        return wait_for(lambda: reply_to(message, self.answers), "an answer")

    def ask_until(self, heard, make=frame):
        """Send frames until one's header comes back in `heard`. Returns that reply."""

        def attempt():
            sent.append(make())
            self.ask(sent[-1])
            time.sleep(0.03)
            return next(filter(None, (reply_to(message, heard) for message in sent)), None)

        sent = []
        return wait_for(attempt, "a reply")


class Rig:
    def __init__(self, parameters, arguments, log):
        self.namespace = f"/test_{os.getpid()}_{next(_numbers)}"
        self.process = start_node(self.namespace, parameters, arguments, log)
        self._log = Path(log.name)
        self.peer = Peer(self.namespace)
        self._reports = self.peer.listen(DiagnosticArray, "/diagnostics")
        self._clients = {}

    @property
    def log(self):
        return self._log.read_text()

    def logged(self, text):
        return wait_for(lambda: text in self.log, f"{text!r} in the log")

    def feed(self, topic="image_raw", answers="exnet/detections", qos=RELIABLE, kind=Image):
        return Feed(self.peer, topic, answers, qos, kind)

    @contextmanager
    def listening(self, kind, topic, qos=RELIABLE):
        """A list of messages, from a subscription that ends with the block."""
        heard = []
        subscription = self.peer.node.create_subscription(kind, topic, lambda m: heard.append(m), qos)
        try:
            yield heard
        finally:
            self.peer.node.destroy_subscription(subscription)

    def status(self, accept=lambda status: True, camera="camera", meanwhile=lambda: None):
        """The first diagnostic from now on that `accept` takes. `meanwhile` runs between looks."""
        start, name = len(self._reports), f"{self.namespace[1:]}/exnet: {camera}"

        def look():
            meanwhile()
            time.sleep(0.03)
            statuses = (status for report in self._reports[start:] for status in report.status)
            return next((status for status in statuses if status.name == name and accept(status)), None)

        return wait_for(look, f"a status of {name}")

    def call(self, kind, name, **fields):
        if name not in self._clients:
            self._clients[name] = self._connected(kind, name)
        client = self._clients[name]
        future = client.call_async(kind.Request(**fields))
        wait_for(future.done, f"the reply of {name}")
        return future.result()

    def _connected(self, kind, name):
        """Replies are lost until the server has found the client, so repeat an empty request."""
        client, futures = self.peer.node.create_client(kind, f"exnet/{name}"), []

        def is_answered():
            if client.service_is_ready():
                futures.append(client.call_async(kind.Request()))
                time.sleep(0.05)
            return any(future.done() for future in futures)

        wait_for(is_answered, name)
        return client

    def set(self, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, "set_parameters", parameters=[parameter]).results[0]

    @contextmanager
    def changed(self, name, value, then):
        result = self.set(name, value)
        assert result.successful, result.reason
        try:
            yield
        finally:
            assert self.set(name, then).successful

    def change(self, label="", number=0):
        return self.call(ChangeState, "change_state", transition=Transition(id=number, label=label)).success

    @property
    def state(self):
        return self.call(GetState, "get_state").current_state.label


@contextmanager
def running(parameters=None, arguments=()):
    """A rig whose node must live to the end, and then stop quietly."""
    keep_traffic_local()
    use_profile(CONFIG / "fastdds_large_frames.xml")
    with tempfile.NamedTemporaryFile("w", suffix=".log") as log:
        rig = Rig(parameters or {}, arguments, log)
        try:
            yield rig
        finally:
            status = stop_node(rig.process)
            rig.peer.close()
            print(rig.log)
        assert status == 0
        assert "Traceback" not in rig.log
