"""Tsuchiya et al.'s experiments, with KITTI in place of their private set.

python benchmarks/hog_kitti.py ../shared/data/kitti scorers --cache CACHE --plots docs/plots
"""

import argparse
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from hog_common import (
    RUNTIME,
    Curves,
    Passed,
    cached,
    first_stage,
    parser_with_cache,
    plot,
    rng,
    row,
    second_stage,
)

from exnet_ros.datasets import LabelledSet, read_set
from exnet_ros.evaluate import ClassScore, evaluate
from exnet_ros.features.hog import HogFeatures
from exnet_ros.learn.hog_first_stage import backgrounds
from exnet_ros.learn.hog_fitting import Mined, fit_scorer, mine_hog, rescored, training_background
from exnet_ros.learn.hog_recipe import HogRecipe
from exnet_ros.learn.projection import fit_projection
from exnet_ros.model.contents import Model
from exnet_ros.model.file import save_model
from exnet_ros.model.pipeline import Pipeline
from exnet_ros.sources.images import read_image

RECIPES = {
    "car": HogRecipe(min_height=25, hog_frames=2000),
    "pedestrian": HogRecipe(min_height=40, aspects=1, components=16, hog_frames=1600),
}
TOP_WS = (64, 100, 300, 1000, 3000, 10_000)
AXES: dict[str, dict[str, Any]] = {
    "scorers": {"xlabel": "recall", "ylabel": "precision", "xlim": (0, 1), "ylim": (0, 1.02)},
    "cascade": {"xlabel": "W", "ylabel": "AP40, moderate", "xscale": "log", "ylim": (0, 100)},
}


class Study:
    """One class's cached steps."""

    def __init__(self, data: Path, cache: Path, name: str) -> None:
        self.data, self.cache, self.name, self.recipe = data, cache, name, RECIPES[name]

    @cached_property
    def val(self) -> LabelledSet:
        return read_set(self.data, "val")

    @cached_property
    def mined(self) -> Mined:
        def make() -> Mined:
            train = [read_set(self.data, "train")]
            statistics = cached(self.cache, "kitti-background", lambda: training_background(train, rng()))
            return mine_hog(train, [self.name], statistics, self.recipe, RUNTIME, rng())

        return cached(self.cache, f"kitti-{self.name}-mined", make)

    @cached_property
    def passed(self) -> list[Passed]:
        return cached(self.cache, f"kitti-{self.name}-val", lambda: first_stage(self.mined.model, self.val))

    def fitted(self, label: str, mined: Mined | None = None, **changes: Any) -> Model:
        own, recipe = mined or self.mined, replace(self.recipe, **changes)
        projection = self.projection if recipe.rank else None
        class_model = cached(
            self.cache, f"kitti-{self.name}-{label}", lambda: fit_scorer(own, 0, recipe, rng(), projection)
        )
        return replace(own.model, classes=(class_model,))

    @cached_property
    def projection(self) -> np.ndarray:
        given = self.mined.windows[self.name], self.mined.shots, self.mined.model.window_background
        return cached(
            self.cache,
            f"kitti-{self.name}-projection",
            lambda: fit_projection(*given, self.recipe.rank, rng()),
        )

    def report(self, label: str, model: Model) -> ClassScore:
        found = cached(
            self.cache, f"kitti-{self.name}-found {label}", lambda: second_stage(model, self.passed)
        )
        plain, headed = (
            evaluate(self.val, found, classes=[self.name], max_heading_error=limit)[self.name]
            for limit in (None, np.pi / 4)
        )
        count = sum(len(bank.a) for bank in model.classes[0].banks)
        row(self.name, label, count, plain.ap, plain.aos, headed.ap)
        return plain


def changed(model: Model, **changes: Any) -> Model:
    return replace(model, classes=(replace(model.classes[0], **changes),))


def exemplars_alone(model: Model) -> Model:
    """A typical object's first-stage score is 1, so the constant takes the term's place."""
    return changed(model, c=model.classes[0].c + model.classes[0].first_weight, first_weight=0.0)


def product(study: Study, args: argparse.Namespace) -> Curves:
    """The default recipe, as `exnet train` makes it."""
    model = study.fitted("default")
    save_model(model, study.cache / f"kitti-{study.name}.model")
    assert isinstance(model.features, HogFeatures)
    coarse = replace(model, features=replace(model.features, levels=2))
    save_model(coarse, study.cache / f"kitti-{study.name}-2-levels.model")
    study.report("components alone", study.mined.model)
    study.report("default", model)
    study.report("default, exemplar terms alone", exemplars_alone(model))
    study.report("default, 8-bin vote", changed(model, binned_vote=True))
    return {}


def scorers(study: Study, args: argparse.Namespace) -> Curves:
    """On the same exemplars, with no first-stage term: whole descriptors and the paper's vote, then ours."""
    curves = {}
    for space, network in (
        ("whole", changed(study.fitted("whole", rank=0), binned_vote=True)),
        ("rank 64", study.fitted("default")),
    ):
        for scorer in ("lda", "elda", "en"):
            own = exemplars_alone(network).classes[0]
            own = own if scorer == "en" else rescored(own, scorer, study.mined)
            score = study.report(label := f"{scorer.upper()}, {space}", replace(network, classes=(own,)))
            hits = score.matches.hits
            curves[label] = score.recall[hits], np.maximum.accumulate(score.precision[hits][::-1])[::-1]
    return curves


def occlusion(study: Study, args: argparse.Namespace) -> Curves:
    study.report("default", study.fitted("default"))
    study.report("default, no occluded exemplar", study.fitted("unoccluded", occluded=False))
    return {}


def background(study: Study, args: argparse.Namespace) -> Curves:
    """The network's whitening from each set's statistics. The first stage stays as it is."""
    voc = cached(
        study.cache, "voc-background", lambda: training_background([read_set(args.voc, "trainval")], rng())
    )
    model = study.mined.model
    assert isinstance(model.features, HogFeatures)
    swapped = study.mined._replace(
        model=replace(model, window_background=backgrounds(model.features, voc)[1])
    )
    for label, own in (
        ("EN, whole", study.fitted("whole", rank=0)),
        ("EN, whole, VOC's background", study.fitted("whole-voc", swapped, rank=0)),
    ):
        study.report(label, changed(exemplars_alone(own), binned_vote=True))
    return {}


def cascade(study: Study, args: argparse.Namespace) -> Curves:
    """The best W of one long list of windows, on every `--step`th frame."""
    model, val = study.fitted("default"), replace(study.val, frames=study.val.frames[:: args.step])
    components, exemplars = len(model.classes[0].components.means), len(model.classes[0].banks[0].a)
    top_ws = [w for w in TOP_WS if w <= args.most_w]
    pipeline, found, counts = Pipeline(model, RUNTIME), [], []
    for frame in val.frames:
        scan = pipeline.scanner.scan(bgr := read_image(frame.image))
        described = pipeline.describe(scan, pipeline.cascade.top(scan, [0], max(top_ws)))
        judged = [(own, pipeline.judge(own)) for own in described]
        best = ([(head(own, w), head(verdict, w)) for own, verdict in judged] for w in top_ws)
        found.append([pipeline.decide(own, 0.01, bgr.shape[1::-1])[0] for own in best])
        counts.append([len(scan), *np.minimum(top_ws, sum(len(own.first) for own in described))])
    places, *passed = np.mean(counts, axis=0)
    scores = [evaluate(val, own, classes=[study.name])[study.name] for own in zip(*found, strict=True)]
    print(f"{len(val.frames)} frames, {scores[0].count} objects, {places * components:,.0f} LDA products")
    row("Class", "W", "Windows passed", "Products with exemplars", "AP40")
    for w, count, score in zip(top_ws, passed, scores, strict=True):
        row(study.name, w, round(count), f"{count * exemplars:,.0f}", score.ap)
    return {"default": (top_ws, [score.ap for score in scores])}


def head(columns: Any, count: int) -> Any:
    return type(columns)(*(own[:count] if isinstance(own, np.ndarray) else own for own in columns))


def main() -> None:
    experiments = {run.__name__: run for run in (product, scorers, occlusion, background, cascade)}
    parser = parser_with_cache(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="+", choices=experiments)
    parser.add_argument("--classes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--voc", type=Path, help="VOC2007 trainval, for the background experiment")
    parser.add_argument("--step", type=int, default=1, help="for the cascade experiment")
    parser.add_argument("--most-w", type=int, default=max(TOP_WS), help="likewise; 10,000 is slow")
    args = parser.parse_args()
    if "background" in args.experiments and not args.voc:
        parser.error("the background experiment needs --voc")
    studies = [Study(args.data, args.cache, name) for name in args.classes]
    row("Class", "Setting", "Exemplars", "AP40", "AOS", "AP40 within ±45°")
    for name in args.experiments:
        panels = {study.name: experiments[name](study, args) for study in studies}
        if name in AXES:
            plot(args.plots, f"kitti-{name}", panels, **AXES[name])


if __name__ == "__main__":
    main()
