"""Run the ROS 2 detector node, as `ros2 run exnet_ros detector` does."""

import argparse
import signal
import sys

from exnet_ros.errors import SettingError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ros-args",
        nargs=argparse.REMAINDER,
        default=[],
        help="ROS arguments, such as -r image_raw:=/camera/image_raw -p min_score:=0.5",
    )
    # argparse ends the option above at "--", which ROS allows between groups of arguments.
    parser.add_argument("more", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    # Before the slow imports, so that a signal at any moment ends the process quietly.
    received: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _frame: received.append(number))
    try:
        from exnet_ros.ros.process import serve
    except ModuleNotFoundError as error:
        raise SettingError(
            f"the node needs {error.name}: source ROS 2 Jazzy with vision_msgs, or run `make env`"
        ) from None
    status = serve(["--ros-args", *args.ros_args, *args.more], lambda: bool(received))
    for number in STOP_SIGNALS:  # Python restores the default handlers as it exits
        signal.signal(number, signal.SIG_IGN)
    return status


def main() -> int:
    """The `detector` executable."""
    from exnet_ros.cli.main import main as exnet

    return exnet(["node", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
