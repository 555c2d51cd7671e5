"""Find road users in camera frames, with a heading and the exemplars behind each."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from exnet_ros.errors import ExnetError

COMMANDS = {
    "detect": "find objects in pictures, folders, videos and bags",
    "eval": "score a model, or result files, on labelled data",
    "explain": "show the exemplars behind each detection in a picture",
    "bench": "time each stage of the detector",
    "train": "make a model from labelled data",
    "teach": "add exemplars or classes to a model",
    "node": "run the ROS 2 node",
}
INTERRUPTED = 130  # what a shell reports for Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and give its exit status."""
    # Damaged and oversized inputs get one message of ours, in place of the libraries' several.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    warnings.filterwarnings("ignore", module="PIL")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class or file name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        return _run(words) or 0
    except KeyboardInterrupt:
        return 0 if words[:1] == ["node"] else INTERRUPTED  # a node has no other way to end
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ExnetError, OSError) as error:
        print(f"exnet: {error}", file=sys.stderr)
        return 1


def _run(words: list[str]) -> int | None:
    parser = argparse.ArgumentParser(prog="exnet", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if words[:1] == [name]:  # the others may need torch or rclpy
            module = import_module(f"exnet_ros.cli.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
    args = parser.parse_args(words)
    return module.run(args)


if __name__ == "__main__":
    sys.exit(main())
