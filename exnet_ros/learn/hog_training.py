"""`exnet train --features hog`: its options, and the way from them to a model."""

import argparse
from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from exnet_ros.datasets import LabelledSet
from exnet_ros.errors import SettingError
from exnet_ros.files import check_replaceable
from exnet_ros.learn.hog_recipe import CROP_RECIPE, HogRecipe
from exnet_ros.model.contents import Model
from exnet_ros.runtime import Runtime

STATISTICS_SUFFIX = ".npz"


def add_hog_arguments(group: argparse._ArgumentGroup) -> None:
    def add(name: str, text: str, **how: Any) -> None:
        usual, for_crops = (getattr(recipe, name.replace("-", "_")) for recipe in (HogRecipe(), CROP_RECIPE))
        default = "from the data" if usual is None else usual
        default = default if usual == for_crops else f"{usual}; for crops {for_crops}"
        how = how or {"type": int, "metavar": "N"}
        group.add_argument(f"--{name}", help=f"{text} (default: {default})", **how)

    add("min-height", "of the smallest objects to find", type=float, metavar="PIXELS")
    add("levels", "pyramid levels an octave")
    add("aspects", "shapes of window; each has its own pyramid")
    add("channels", "mixtures of the 31 channels that the first stage sees; 7, 15 and 31 run best")
    add("components", "LDA filters a class, mirror images included")
    add("refiners", "rounds of box regression")
    add(
        "scorer",
        "how exemplars score; none leaves it to components or parts",
        choices=["en", "elda", "lda", "none"],
    )
    add("vote", "bins is the paper's vote on 8 headings", choices=["continuous", "bins"])
    add("most-exemplars", "a class, before L1 silences some")
    add("occluded", "whether occluded objects may be exemplars", action=argparse.BooleanOptionalAction)
    add("rank", "length of an exemplar's learned vector; 0 keeps the whole descriptor")
    add("parts", "mid-level parts a class, at most")
    add("hog-frames", "frames to learn from, mirror images included; at most 12,000 over all classes")
    group.add_argument(
        "--background",
        type=Path,
        metavar="PATH",
        help="saved statistics (.npz), or a folder, video or bag to measure them on "
        "(default: the training frames)",
    )
    group.add_argument("--save-background", type=Path, metavar="FILE.npz", help="keep the statistics")


def train_hog(sets: Sequence[LabelledSet], class_names: Sequence[str], args: argparse.Namespace) -> Model:
    # These bring in numba, which the other commands do without.
    from exnet_ros.learn.hog_background import load_background, measure_background, save_background
    from exnet_ros.learn.hog_fitting import BACKGROUND_FRAMES, finish_hog, mine_hog, training_background
    from exnet_ros.learn.hog_scenes import is_crop_set
    from exnet_ros.sources import read_frames

    given = {f.name: value for f in fields(HogRecipe) if (value := getattr(args, f.name)) is not None}
    recipe = replace(CROP_RECIPE if all(map(is_crop_set, sets)) else HogRecipe(), **given)
    if args.save_background:
        if (
            args.save_background.suffix != STATISTICS_SUFFIX
            or args.save_background.resolve() == args.out.resolve()
        ):
            raise SettingError(f"--save-background must name an {STATISTICS_SUFFIX} file of its own")
        check_replaceable(args.save_background)

    rng, runtime = np.random.default_rng(args.seed), Runtime(args.threads)
    if args.background is None:
        statistics = training_background(sets, rng.spawn(1)[0])
    elif args.background.suffix.lower() == STATISTICS_SUFFIX:
        statistics = load_background(args.background)
    else:
        frames = islice(read_frames(args.background), 2 * BACKGROUND_FRAMES)
        statistics = measure_background((frame.bgr for frame in frames), rng.spawn(1)[0])
    if args.save_background:
        save_background(statistics, args.save_background)
    return finish_hog(mine_hog(sets, class_names, statistics, recipe, runtime, rng), recipe, runtime, rng)
