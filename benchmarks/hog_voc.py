"""Tsuchiya et al.'s table III: car and person on VOC2007 test.

python benchmarks/hog_voc.py VOC2007_TRAINVAL VOC2007_TEST --cache CACHE
"""

from dataclasses import replace
from pathlib import Path

from hog_common import RUNTIME, cached, first_stage, parser_with_cache, rng, row, second_stage

from exnet_ros.datasets import read_set
from exnet_ros.evaluate import evaluate
from exnet_ros.learn.hog_fitting import fit_scorer, mine_hog, rescored, training_background
from exnet_ros.learn.hog_recipe import HogRecipe

NAMES = ("car", "person")
RECIPE = HogRecipe(min_height=56, levels=3, components=16, hog_frames=2000)
CHUNK = 1000  # frames whose windows are in memory at once


def main() -> None:
    parser = parser_with_cache(__doc__)
    parser.add_argument("trainval", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--step", type=int, default=1, help="score on every so many test frames")
    args = parser.parse_args()
    train = [read_set(args.trainval, "trainval")]
    statistics = cached(args.cache, "voc-background", lambda: training_background(train, rng()))
    mined = cached(
        args.cache, "voc-mined", lambda: mine_hog(train, NAMES, statistics, RECIPE, RUNTIME, rng())
    )
    networks = cached(
        args.cache, "voc-networks", lambda: [fit_scorer(mined, i, RECIPE, rng()) for i in (0, 1)]
    )
    settings = {
        "LDA components alone": mined.model.classes,
        "LDA": tuple(rescored(own, "lda", mined) for own in networks),
        "ELDA": tuple(rescored(own, "elda", mined) for own in networks),
        "EN": tuple(networks),
    }
    test = read_set(args.test, "test")
    test = replace(test, frames=test.frames[:: args.step])
    found: dict[str, list] = {name: [] for name in settings}
    for start in range(0, len(test.frames), CHUNK):
        passed = first_stage(mined.model, replace(test, frames=test.frames[start : start + CHUNK]))
        for name, classes in settings.items():
            found[name] += second_stage(replace(mined.model, classes=classes), passed)
    row(f"AP on {len(test.frames)} frames", *NAMES)
    for name, own in found.items():
        evaluation = evaluate(test, own, "voc", NAMES)
        row(name, *(evaluation[label].ap for label in NAMES))


if __name__ == "__main__":
    main()
