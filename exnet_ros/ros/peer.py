"""The other side of the node: starting it as a process, and talking to it over DDS.

The demo, the tests and the benchmark all stand where a camera driver and a planner would.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, TypeVar

import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions

T = TypeVar("T")
PATIENCE = 120.0  # seconds; a loaded machine is slow, and a wait ends as soon as it can


def keep_traffic_local() -> None:
    """Confine this process and its children to this machine, in a DDS domain of their own."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ.pop("ROS_DISCOVERY_SERVER", None)


def use_profile(path: Path) -> None:
    """Give the participants that start from now on a Fast DDS profile."""
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(path)


def wait_for(condition: Callable[[], T], what: str, patience: float = PATIENCE) -> T:
    """The condition's first true value. Raises TimeoutError."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience:g} s for {what}")
        time.sleep(0.005)
    return value


def start_node(
    namespace: str, parameters: dict[str, Any], arguments: Iterable[str] = (), log: IO | None = None
) -> subprocess.Popen:
    """`exnet node` in a process of its own. `arguments` are further ROS arguments."""
    command = [sys.executable, "-m", "exnet_ros.cli.node", "--ros-args", "-r", f"__ns:={namespace}"]
    for name, value in parameters.items():
        text = yaml.safe_dump(value, default_flow_style=True, width=10**6).removesuffix("...\n")
        command += ["-p", f"{name}:={text.strip()}"]
    return subprocess.Popen([*command, *arguments], stdout=log, stderr=log)


def stop_node(process: subprocess.Popen, number: int = signal.SIGINT) -> int:
    """Returns the exit status."""
    process.send_signal(number)
    try:
        return process.wait(PATIENCE)
    finally:
        process.kill()


class Peer:
    """A plain node that spins on a thread of its own."""

    def __init__(self, namespace: str) -> None:
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(
            "peer", namespace=namespace, context=self._context, start_parameter_services=False
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._closing = False
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def listen(self, message_type: type, topic: str, qos: QoSProfile | int = 100) -> list:
        """A list that grows with the topic's messages."""
        heard: list = []
        self.node.create_subscription(message_type, topic, lambda message: heard.append(message), qos)
        return heard

    def close(self) -> None:
        self._closing = True
        self._executor.wake()
        self._thread.join()
        self.node.destroy_node()
        self._context.shutdown()

    def _spin(self) -> None:
        while not self._closing:
            self._executor.spin_once(timeout_sec=0.5)
