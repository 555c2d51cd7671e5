"""Kuang et al.'s experiments on UIUC Cars, trained on its 1,050 crops alone.

python benchmarks/hog_uiuc.py ../shared/data/uiuc --cache CACHE --plots docs/plots
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from hog_common import RUNTIME, cached, first_stage, parser_with_cache, plot, rng, row, second_stage

from exnet_ros import Detections
from exnet_ros.datasets.uiuc import (
    HEIGHT_OVER_WIDTH,
    MULTI_SCALE,
    SINGLE_SCALE,
    SINGLE_SCALE_WIDTH,
    read_uiuc,
)
from exnet_ros.evaluate.uiuc import ACCEPTANCE_RULES, rank
from exnet_ros.features.hog import HogFeatures
from exnet_ros.learn.hog_fitting import fit_scorer, hog_parts, mine_hog, training_background
from exnet_ros.learn.hog_recipe import CROP_RECIPE
from exnet_ros.learn.parts import with_parts
from exnet_ros.model.contents import ClassModel
from exnet_ros.model.file import save_model

SHARES = range(10, 101, 10)


def main() -> None:
    parser = parser_with_cache(__doc__)
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    train, recipe = [read_uiuc(args.data, "train")], CROP_RECIPE
    statistics = cached(args.cache, "uiuc-background", lambda: training_background(train, rng()))
    mined = cached(
        args.cache, "uiuc-mined", lambda: mine_hog(train, ["car"], statistics, recipe, RUNTIME, rng())
    )
    pooled = cached(args.cache, "uiuc-parts", lambda: hog_parts(mined, 0, recipe.parts, RUNTIME, rng()))
    network = cached(args.cache, "uiuc-network", lambda: fit_scorer(mined, 0, recipe, rng()))
    components = fit_scorer(mined, 0, replace(recipe, scorer="none"), rng())
    counts = [max(round(len(pooled.filters) * share / 100), 1) for share in SHARES]
    by_share = cached(args.cache, "uiuc-svms", lambda: [with_parts(components, pooled, n) for n in counts])
    settings = {
        "components": components,
        "components, parts": by_share[-1],
        "components, EN": network,
        "components, EN, parts": with_parts(network, pooled),
    }
    full = replace(mined.model, classes=(settings["components, EN, parts"],))
    save_model(full, args.cache / "uiuc.model")
    print(
        f"{len(components.components.means)} components, {counts[-1]} parts, "
        f"{len(network.banks[0].a)} exemplars"
    )

    assert isinstance(full.features, HogFeatures)
    height = SINGLE_SCALE_WIDTH * HEIGHT_OVER_WIDTH
    one_level = replace(full.features, min_height=height, max_height=height)
    panels = {}
    row("Set", "Stages", *(f"Misses, {rule}" for rule in ACCEPTANCE_RULES), "Best recall", "Precision there")
    for split, features in ((SINGLE_SCALE, one_level), (MULTI_SCALE, full.features)):
        test = read_uiuc(args.data, split)
        passed = first_stage(replace(full, features=features), test)

        def detections(class_model: ClassModel, passed: list = passed) -> list[Detections]:
            return second_stage(replace(full, classes=(class_model,)), passed)

        curve = [detections(class_model) for class_model in by_share]
        for name, class_model in settings.items():
            found = curve[-1] if class_model is by_share[-1] else detections(class_model)
            rankings = [rank(test, found, rule) for rule in ACCEPTANCE_RULES]
            hits, cars = rankings[-1].hits, rankings[-1].cars
            ends = 100 * hits.sum() / cars, 100 * hits.sum() / (np.flatnonzero(hits)[-1] + 1)
            row(split, name, *(f"{r.misses} ({r.equal_error:.1f}%)" for r in rankings), *ends)
        rankings_by_rule = {rule: [rank(test, found, rule) for found in curve] for rule in ACCEPTANCE_RULES}
        for rule, own in rankings_by_rule.items():
            print(f"{split}, {rule}: misses with 10 to 100% of the parts:", *(r.misses for r in own))
        panels[split] = {
            rule: (SHARES, [r.equal_error for r in own]) for rule, own in rankings_by_rule.items()
        }
    plot(args.plots, "uiuc-parts", panels, xlabel="share of the parts, %", ylabel="equal-error recall, %")


if __name__ == "__main__":
    main()
