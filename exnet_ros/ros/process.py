"""The node's process, from start to a quiet end."""

import gc
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions

from exnet_ros.errors import SettingError
from exnet_ros.ros.node import DetectorNode


def serve(arguments: list[str], is_stopped: Callable[[], bool]) -> int:
    """Run the node until `is_stopped`, and return the exit status."""
    try:
        # rclpy's own handlers would end the context under a worker that is publishing.
        rclpy.init(args=["exnet", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise SettingError(f"ROS cannot start with these arguments: {error}") from None
    try:
        node = DetectorNode()
        try:
            return _spin(node, is_stopped)
        finally:
            node.close()
            node.destroy_node()
    finally:
        rclpy.shutdown()


def _spin(node: DetectorNode, is_stopped: Callable[[], bool]) -> int:
    if node.get_parameter("autostart").value:
        for transition in (node.trigger_configure, node.trigger_activate):
            if not is_stopped() and transition() != TransitionCallbackReturn.SUCCESS:
                return 1
    gc.freeze()  # or a full collection would walk every imported module in the middle of a frame
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not is_stopped():
        executor.spin_once()  # the node's watch timer ends every wait within 0.2 s
    return 0
