"""Show the exemplars behind each detection in a picture, as one HTML page and a JSON file.

exnet explain frame.png
exnet explain frame.png --box 410 170 480 225 --data kitti/ --out why.html
"""

import argparse
from pathlib import Path

from exnet_ros.cli.options import add_detector_options, load_detector
from exnet_ros.errors import SettingError
from exnet_ros.files import check_replaceable
from exnet_ros.render.explanation_page import ExplainedFrame, is_explanation_json
from exnet_ros.render.pictures import ExemplarPictures
from exnet_ros.render.terms import OUTCOMES
from exnet_ros.sources.images import read_image


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PAGE",
        help="the .html file; the .json goes beside it (default: NAME.explain.html in this folder)",
    )
    parser.add_argument(
        "--box",
        type=float,
        nargs=4,
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="also ask what became of this box, in pixels",
    )
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        default=[],
        help="a set that the model was trained on, to show its exemplars' pictures; may be repeated",
    )
    add_detector_options(parser)


def run(args: argparse.Namespace) -> None:
    page, document = _outputs(args.out or Path(f"{args.image.stem}.explain.html"))
    bgr, pictures = read_image(args.image), ExemplarPictures.read(args.data)
    frame = ExplainedFrame.make(load_detector(args), bgr, args.image.name, args.box)
    frame.write_html(page, pictures)
    frame.write_json(document)
    for answer in frame.answers:
        print(f"the box as {answer.label}: {OUTCOMES[answer.outcome]} ({answer.probability:.0%})")
    print(f"detections: {len(frame.detections)}; wrote {page} and {document}")


def _outputs(out: Path) -> tuple[Path, Path]:
    """The page, and the JSON file, which the user did not name and so must replace nothing of theirs."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise SettingError(f"--out names the page, and must end in .html, not {out}")
    document = out.with_suffix(".json")
    check_replaceable(out)
    check_replaceable(document)
    if document.exists() and not is_explanation_json(document):
        raise SettingError(
            f"{document} is not an earlier explanation and would be lost; choose another --out"
        )
    return out, document
