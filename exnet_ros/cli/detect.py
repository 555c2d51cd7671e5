"""Find objects in pictures, folders, videos and ROS 1 or ROS 2 bags.

  exnet detect drive.mp4 --out annotated.mp4
  exnet detect pictures/ --out results/            KITTI text, one file a picture
  exnet detect fleet/ --out all.jsonl              every recording in the folder, side by side

A rerun skips what is finished. The exit status is 1 if any frame or recording could not be handled.
"""

import argparse
import os
import signal
import sys
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from exnet_ros.cli.options import add_detector_options, detector_arguments, positive_int
from exnet_ros.detector import Detector
from exnet_ros.errors import SettingError
from exnet_ros.offline.job import Job, Outcome, Recipe, run_job
from exnet_ros.offline.plan import choose_format, make_plan
from exnet_ros.offline.workers import LocalProcesses, cluster, run_jobs
from exnet_ros.offline.writers import WRITERS
from exnet_ros.scene import Camera, Mount
from exnet_ros.sources import find_recordings
from exnet_ros.sources.frame import DEFAULT_RATE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a picture, video, bag, or folder of them")
    add("--out", required=True, type=Path, metavar="PATH", help="the file or folder to write")
    add("--format", choices=WRITERS, help="default: by the suffix of --out, and kitti for a folder")
    add("--overwrite", action="store_true", help="redo finished work, and replace anyone's files")
    add = parser.add_argument_group("camera").add_argument
    add("--topic", action="append", help="a bag's image topic; may be repeated (default: every camera)")
    add("--calib", type=Path, metavar="C", help="camera_info YAML, a KITTI calibration, or a folder of those")
    add("--camera-height", type=float, metavar="M", help="metres above the road")
    add("--camera-pitch", type=float, default=0.0, metavar="RAD", help="positive looks down")
    add("--tracking", action=argparse.BooleanOptionalAction, help="default: in video and bags, not pictures")
    add("--rate", type=float, default=DEFAULT_RATE, metavar="HZ", help="of pictures (default: %(default)s)")
    add = parser.add_argument_group("many recordings").add_mutually_exclusive_group().add_argument
    add("--workers", type=positive_int, metavar="N", help="local processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="a running Dask scheduler, whose workers see the same paths")
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    recipe = _recipe(args)
    # Videos and bags from an earlier run into the same place are results, not recordings.
    recordings = find_recordings(args.inputs, skip=args.out if recipe.format in ("video", "bag") else None)
    plan = make_plan(recordings, args.out, recipe, args.overwrite)
    outcomes = [Outcome()] * len(plan.jobs)
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with closing(_outcomes(plan.jobs, args)) as ended:
            for index, outcome in ended:
                outcomes[index] = outcome
                for message in (*sorted(outcome.warnings), *outcome.problems):
                    tqdm.write(f"exnet: {message}", file=sys.stderr)
        joined = plan.join(outcomes)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        for job in plan.jobs:
            job.destination.remove_leftovers()
    where = joined or (outcomes[0].result if len(outcomes) == 1 else None) or args.out
    print(_summary(outcomes, where, time.monotonic() - started))
    return int(any(outcome.problems for outcome in outcomes))


def _recipe(args: argparse.Namespace) -> Recipe:
    """Checks the settings here and once, before any worker starts."""
    if not 0.01 <= args.rate <= 1000:
        raise SettingError(f"--rate must be from 0.01 to 1000 frames a second, not {args.rate}")
    if args.calib and not args.calib.is_dir():
        Camera.read(args.calib)
    kind, mount = choose_format(args.out, args.format), Mount(args.camera_height, args.camera_pitch)
    arguments = tuple(detector_arguments(args).items())
    return Recipe(
        detector=arguments,
        model_digest=Detector.load(**dict(arguments)).model.digest,
        format=kind,
        topics=tuple(args.topic or ()),
        calibration=args.calib and args.calib.absolute(),
        mount=mount,
        tracking=args.tracking,
        rate=args.rate,
    )


def _outcomes(jobs: list[Job], args: argparse.Namespace) -> Generator[tuple[int, Outcome], None, None]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(len(jobs), args.workers or max(cores // args.threads, 1))
    if len(jobs) == 1 and not args.scheduler:
        total = len(jobs[0].recording.files) if jobs[0].recording.kind == "pictures" else None
        with tqdm(total=total, unit=" frames", disable=None, leave=False) as bar:
            outcome = run_job(jobs[0], bar.update)
        yield 0, outcome
    else:
        with cluster(args.scheduler) if args.scheduler else LocalProcesses(count) as executor:
            yield from tqdm(run_jobs(jobs, executor), total=len(jobs), unit=" recordings", disable=None)


def _summary(outcomes: list[Outcome], where: Path, seconds: float) -> str:
    frames = sum(outcome.frames for outcome in outcomes if outcome.result and not outcome.was_finished)
    finished = sum(outcome.was_finished for outcome in outcomes)
    failed = sum(bool(outcome.problems) for outcome in outcomes)
    parts = [f"{frames} frames written to {where} in {seconds:.1f} s" if frames else "Nothing written"]
    if finished:
        parts.append(f"{finished} of {len(outcomes)} recordings already finished in {where}")
    if failed:
        parts.append(f"{failed} of {len(outcomes)} recordings failed or incomplete")
    return "; ".join(parts)
