"""Tsuchiya et al.'s table III: car and person on VOC2007 test.

python benchmarks/hog_voc.py VOC2007_TRAINVAL VOC2007_TEST --cache CACHE
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from hog_common import RUNTIME, cached, first_stage, parser_with_cache, rng, row, second_stage

from exnet_ros import Detections
from exnet_ros.datasets import LabelledSet, read_set
from exnet_ros.evaluate import evaluate
from exnet_ros.learn.hog_fitting import fit_scorer, hog_parts, mine_hog, rescored, training_background
from exnet_ros.learn.hog_recipe import HogRecipe
from exnet_ros.learn.parts import with_parts
from exnet_ros.model.contents import Model

RECIPES = {
    "car": HogRecipe(min_height=28, levels=3, components=16, parts=100),
    "person": HogRecipe(min_height=56, levels=3, components=16, parts=100),
}
CHUNK = 500  # frames whose windows are in memory at once


def train(trainval: LabelledSet, name: str, cache: Path) -> dict[str, Model]:
    """Models that share a first stage. The last has every stage."""
    recipe = RECIPES[name]
    statistics = cached(cache, "voc-background", lambda: training_background([trainval], rng()))
    mined = mine_hog([trainval], [name], statistics, recipe, RUNTIME, rng())
    network = fit_scorer(mined, 0, recipe, rng())
    settings = {
        "components alone": mined.model.classes[0],
        "LDA": rescored(network, "lda", mined),
        "ELDA": rescored(network, "elda", mined),
        "EN": network,
        "EN and parts": with_parts(network, hog_parts(mined, 0, recipe.parts, RUNTIME, rng())),
    }
    return {label: replace(mined.model, classes=(own,)) for label, own in settings.items()}


def detect(models: dict[str, Model], test: LabelledSet) -> dict[str, list[Detections]]:
    found: dict[str, list[Detections]] = {label: [] for label in models}
    for start in range(0, len(test.frames), CHUNK):
        passed = first_stage([*models.values()][-1], replace(test, frames=test.frames[start : start + CHUNK]))
        for label, model in models.items():
            found[label] += second_stage(model, passed)
    return found


def main() -> None:
    parser = parser_with_cache(__doc__)
    parser.add_argument("trainval", type=Path)
    parser.add_argument("test", type=Path)
    args = parser.parse_args()
    trainval, test = read_set(args.trainval, "trainval"), read_set(args.test, "test")
    row("Class", "Stages", f"AP on {len(test.frames)} frames")
    for name in RECIPES:
        models = cached(args.cache, f"voc-{name}", partial(train, trainval, name, args.cache))
        for label, found in detect(models, test).items():
            row(name, label, evaluate(test, found, "voc", [name])[name].ap)


if __name__ == "__main__":
    main()
