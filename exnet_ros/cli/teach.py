"""Teach a model without torch or a GPU, and write the result as a new model.

exnet teach labelled/ --out my.model
exnet teach --false-alarm frame.jpg 410 160 470 220 --out my.model
exnet teach --model my.model --forget 4101 --out my2.model
"""

import argparse
from pathlib import Path

from exnet_ros.cli.options import positive_int
from exnet_ros.detector import Detector
from exnet_ros.errors import SettingError
from exnet_ros.files import check_replaceable
from exnet_ros.learn.teaching import HOLD_BACK, teach
from exnet_ros.model.contents import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", type=Path, metavar="DATA", help="labelled frames")
    add("--out", required=True, type=Path, metavar="M", help="the model file to write; it must be new")
    add("--model", type=Path, metavar="BASE", help="the model to start from (default: the shipped one)")
    add("--classes", metavar="A,B", help="the classes of DATA to learn (default: all)")
    add(
        "--hold-back",
        type=float,
        default=HOLD_BACK,
        metavar="SHARE",
        help="of DATA, to score on (default: 0.2)",
    )
    add(
        "--false-alarm",
        action="append",
        nargs=5,
        default=[],
        metavar=("IMAGE", "LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="a place where the model is wrong to find something; may be repeated",
    )
    add("--forget", type=int, nargs="+", default=[], metavar="ID", help="exemplars to remove")
    add("--background", type=Path, metavar="INPUT", help="unlabelled frames from your camera")
    add("--seed", type=int, default=0)
    add("--threads", type=positive_int, default=1, metavar="N")


def run(args: argparse.Namespace) -> None:
    if not (args.data or args.false_alarm or args.forget or args.background):
        raise SettingError("there is nothing to teach: give DATA, --false-alarm, --forget or --background")
    check_replaceable(args.out)
    if args.out.exists():  # it may hold earlier lessons, which this one would not have
        raise SettingError(f"{args.out} exists, and teaching never overwrites a file: choose another --out")
    try:
        false_alarms = [(image, [float(side) for side in box]) for image, *box in args.false_alarm]
    except ValueError as error:
        raise SettingError(f"--false-alarm takes a picture and four numbers: {error}") from error

    base = Detector.load(args.model, args.threads)
    lesson = teach(
        base,
        args.data,
        classes=args.classes.split(",") if args.classes else (),
        hold_back=args.hold_back,
        false_alarms=false_alarms,
        forget=args.forget,
        background=args.background,
        seed=args.seed,
    )
    lesson.detector.save(args.out)
    if lesson.before and lesson.after:
        print(f"Before, on {lesson.held_back} held-back frames:\n{lesson.before.table()}\n")
        print("After a trial lesson without them (the model then learned from all frames):")
        print(f"{lesson.after.table()}\n")
    elif args.data:
        print("No frames were held back, so there are no scores.")
    old, new = _ids(base.model), _ids(lesson.detector.model)
    added = sorted(new - old)
    span = f" (ids {added[0]} to {added[-1]})" if added else ""
    print(f"wrote {args.out}: {len(added)} exemplars added{span}, {len(old - new)} removed")


def _ids(model: Model) -> set[int]:
    return {number for c in model.classes for bank in c.banks for number in bank.exemplars.ids.tolist()}
