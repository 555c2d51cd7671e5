"""Make a model from labelled data.

With learned features, progress is kept in OUT.checkpoint: the same command goes on from there.
The finished network is also written to OUT.weights, for the --start of a later run.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from exnet_ros.cli.options import positive_int
from exnet_ros.datasets import LabelledSet, match_classes, read_set
from exnet_ros.errors import DatasetError, SettingError
from exnet_ros.files import check_replaceable
from exnet_ros.learn.fitting import fit_model
from exnet_ros.learn.hog_training import add_hog_arguments, train_hog
from exnet_ros.learn.recipe import LEARNED_RECIPE
from exnet_ros.learn.shots import draw_shots
from exnet_ros.model.contents import Model
from exnet_ros.model.file import save_model
from exnet_ros.runtime import Runtime

DISGUISED_SHARE = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="labelled sets; the train split of each is used")
    add("--features", required=True, choices=["hog", "learned"])
    add("--out", required=True, type=Path, metavar="M", help="the model file to write")
    add("--classes", metavar="A,B", help="the model's classes (default: those of the first set)")
    add("--seed", type=int, default=0)
    add("--threads", type=positive_int, default=1, metavar="N")
    add = parser.add_argument_group("learned features").add_argument
    add("--shares", type=positive_int, nargs="+", metavar="N", help="each set's weight (default: equal)")
    add("--start", type=Path, metavar="WEIGHTS", help="an earlier run's OUT.weights (default: ImageNet's)")
    add("--steps", type=positive_int, default=30_000, metavar="N", help="batches (default: %(default)s)")
    add("--frames", type=positive_int, default=8000, metavar="N", help="for exemplars (default: %(default)s)")
    add_hog_arguments(parser.add_argument_group("HOG features"))


def run(args: argparse.Namespace) -> None:
    check_replaceable(args.out)
    if args.seed < 0:
        raise SettingError("--seed may not be negative")
    started = time.monotonic()
    sets = [read_set(path, "train") for path in args.data]
    given = [name.strip().lower() for name in args.classes.split(",")] if args.classes else sets[0].classes
    names = list(dict.fromkeys(given))
    sets = [match_classes(labelled, names) for labelled in sets]
    present = sorted({name for labelled in sets for name in labelled.classes})
    if not present:
        raise DatasetError("the data has no boxes")
    if missing := [name for name in names if name not in present]:
        raise DatasetError(f"the data has no box of the class {missing[0]!r}, only of: {', '.join(present)}")

    model = (train_hog if args.features == "hog" else _train_learned)(sets, names or present, args)
    card = {"sets": {labelled.name: len(labelled.frames) for labelled in sets}, "seed": args.seed}
    save_model(replace(model, card=model.card | card), args.out)
    counts = ", ".join(f"{c.name} {sum(len(bank.a) for bank in c.banks)}" for c in model.classes)
    print(f"wrote {args.out} after {time.monotonic() - started:.0f} s; exemplars: {counts}")


def _train_learned(sets: Sequence[LabelledSet], names: Sequence[str], args: argparse.Namespace) -> Model:
    if missing := [name for name in ("torch", "huggingface_hub", "safetensors") if not find_spec(name)]:
        raise SettingError(
            f'learned features need {", ".join(missing)}: pip install ".[train]" in the checkout'
        )
    shares = args.shares or [1] * len(sets)
    if len(shares) != len(sets):
        raise SettingError(f"--shares needs one number for each of the {len(sets)} sets")
    from exnet_ros.learn.network.close_look import make_close_look
    from exnet_ros.learn.network.training import train_features

    features, projection = train_features(
        sets, shares, names, args.out, args.steps, args.seed, args.threads, args.start
    )
    rng = np.random.default_rng(args.seed)
    shots = draw_shots(sets, shares, args.frames, DISGUISED_SHARE, rng)
    runtime = Runtime(args.threads)
    model = fit_model(features, projection, shots, names, LEARNED_RECIPE, runtime, rng)
    plain_shots = draw_shots(sets, [1] * len(sets), args.frames, 0, rng)
    close_look = make_close_look(features.scanner(runtime), plain_shots, names, runtime, rng)
    return replace(
        model, close_look=close_look, card={"steps": args.steps, "shares": shares, "frames": len(shots)}
    )
