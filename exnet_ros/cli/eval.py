"""Score a model, or a folder of KITTI result files, on labelled data.

  exnet eval kitti/
  exnet eval my_labels/ --model taught.model --report report.html
  exnet eval kitti/ --results results/

DATA is KITTI, VOC or LabelImg XML, COCO JSON or YOLO text. Where it has splits, val is scored.
"""

import argparse
import json
import math
import sys
from pathlib import Path

from tqdm import tqdm

from exnet_ros.cli.options import add_detector_options, load_detector
from exnet_ros.datasets import LabelledSet, match_classes, read_set
from exnet_ros.datasets.kitti import read_results
from exnet_ros.datasets.uiuc import MULTI_SCALE, SINGLE_SCALE
from exnet_ros.errors import DatasetError, SettingError
from exnet_ros.evaluate import RULES, Evaluation, evaluate, fitting_rule
from exnet_ros.evaluate.scoring import KITTI_STEPS
from exnet_ros.evaluate.uiuc import equal_error_table
from exnet_ros.render.pictures import ExemplarPictures
from exnet_ros.render.report import write_report
from exnet_ros.sources.images import read_image

MIN_SCORE = 0.01  # average precision needs the whole curve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, metavar="DATA", help="a labelled set's folder, COCO file or data.yaml")
    add("--split", default="val", help="the split to score, where the set has splits (default: val)")
    add("--rule", choices=RULES, help="how to score (default: the rule that fits the set)")
    add("--results", type=Path, metavar="FOLDER", help="score these KITTI result files, and run no model")
    add("--max-heading-error", type=float, metavar="DEGREES", help="a hit also needs a heading this close")
    add("--report", type=Path, metavar="PAGE", help="also write an HTML page of curves and worst mistakes")
    add(
        "--data",
        action="append",
        default=[],
        type=Path,
        metavar="SET",
        help="a set to crop the report's exemplars from; may be repeated",
    )
    add("--json", action="store_true", help="print the figures as JSON")
    add_detector_options(parser, min_score=MIN_SCORE)


def run(args: argparse.Namespace) -> None:
    _check(args)
    labelled = read_set(args.labels, args.split)
    pictures = ExemplarPictures.read(args.data)
    if args.results:
        detector, found = None, read_results(args.results, labelled)
        known = args.classes or tuple(sorted({str(label) for each in found for label in each.labels}))
        labelled = match_classes(labelled, known)
        classes = _shared_classes(labelled, known)
    else:
        detector = load_detector(args)
        labelled = match_classes(labelled, detector.classes)
        classes = _shared_classes(labelled, detector.settings.classes or detector.classes)
        frames = tqdm(labelled.frames, unit=" frames", disable=None, leave=False)
        found = [detector.detect(read_image(frame.image)) for frame in frames]
    limit = None if args.max_heading_error is None else math.radians(args.max_heading_error)
    evaluation = evaluate(labelled, found, args.rule or fitting_rule(labelled).name, classes, limit)
    print(_as_json(labelled, evaluation) if args.json else _as_text(labelled, evaluation))
    if labelled.split in (SINGLE_SCALE, MULTI_SCALE) and not args.json:
        print(f"\n{equal_error_table(labelled, found)}")
    if args.report and detector:
        write_report(args.report, detector, labelled, found, evaluation, pictures=pictures)
        print(f"Report: {args.report}", file=sys.stderr)


def _check(args: argparse.Namespace) -> None:
    if args.results and (args.model or args.report):
        raise SettingError("--results runs no model, so it goes with neither --model nor --report")
    if args.max_heading_error is not None and not 0 < args.max_heading_error <= 180:
        raise SettingError(f"--max-heading-error must be from 0 to 180 degrees, not {args.max_heading_error}")
    if args.report and (args.report.suffix.lower() not in (".html", ".htm") or args.report.is_dir()):
        raise SettingError(f"--report must name an .html file, not {args.report}")


def _shared_classes(labelled: LabelledSet, known: tuple[str, ...]) -> list[str]:
    shared = [name for name in known if name in labelled.complete_classes]
    if not shared:
        raise DatasetError(
            f"no class to score: {labelled.name} labels {', '.join(labelled.complete_classes) or 'nothing'}, "
            f"and the detections are of {', '.join(known) or 'nothing'}"
        )
    return shared


def _as_text(labelled: LabelledSet, evaluation: Evaluation) -> str:
    rule, which = (
        evaluation.rule,
        f"{labelled.split} frames" if labelled.split else "frames (it has no splits)",
    )
    lines = [f"{labelled.name}: {len(labelled.frames)} {which}, {rule.name} rule", "", evaluation.table()]
    if others := [name for name in labelled.classes if name not in evaluation.classes]:
        lines += ["", f"Not scored: {', '.join(others)}"]
    if rule.metric == "AP40" and any(0 < score.count <= KITTI_STEPS for score in evaluation.scores):
        lines += ["", "AP40 cannot reach 100 on 40 objects or fewer; --rule voc can."]
    return "\n".join(lines)


def _as_json(labelled: LabelledSet, evaluation: Evaluation) -> str:
    classes: dict[str, dict] = {}
    for score in evaluation.scores:
        figures = {"ap": score.ap, "aos": score.aos, "objects": score.count}
        classes.setdefault(score.label, {})[score.level] = {
            name: None if math.isnan(value) else round(value, 4) for name, value in figures.items()
        }
    about = {"set": labelled.name, "split": labelled.split, "frames": len(labelled.frames)}
    return json.dumps({**about, "rule": evaluation.rule.name, "classes": classes}, indent=2)
