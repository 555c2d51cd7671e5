"""The feature network's training loop: seeded, and resumable from its checkpoint."""

import hashlib
import itertools
import math
import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader
from tqdm import tqdm

from exnet_ros.datasets import LabelledSet
from exnet_ros.errors import FrameError, SettingError
from exnet_ros.features.learned import LearnedFeatures
from exnet_ros.files import atomic_path
from exnet_ros.learn.network.batches import BATCHES_A_ROUND, Batch, Rounds
from exnet_ros.learn.network.export import export_features
from exnet_ros.learn.network.layers import FeatureNetwork, to_pixels
from exnet_ros.learn.network.loss import losses
from exnet_ros.learn.network.pretrained import load_imagenet
from exnet_ros.learn.network.weights import load_weights, save_weights

PRETRAINED_RATE, NEW_RATE = 6e-4, 1.6e-3
WARM_UP_STEPS = 200
ROUNDS_A_CHECKPOINT = 10


def train_features(
    sets: Sequence[LabelledSet],
    shares: Sequence[float],
    classes: Sequence[str],
    out: Path,
    steps: int,
    seed: int,
    threads: int,
    start: Path | None = None,
) -> tuple[LearnedFeatures, np.ndarray]:
    """Train until `steps` batches are done, going on from `out`.checkpoint if it exists.

    A new run begins with the weights in `start`, or ImageNet's, and ends by writing `out`.weights.
    Returns what `export_features` does. Classes of the sets beyond `classes` are trained too, to
    keep the features general.
    """
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    every_class = [*classes, *sorted({name for labelled in sets for name in labelled.classes} - {*classes})]
    rounds = Rounds(sets, shares, every_class, seed)
    network = FeatureNetwork(len(every_class))
    checkpoint, weights = (out.with_name(f"{out.name}.{suffix}") for suffix in ("checkpoint", "weights"))
    if start and start.resolve() == weights.resolve():
        raise SettingError(f"this run would overwrite {start}, which it starts from: change --out")
    if start:
        load_weights(network, every_class, start)
    recipe = {
        "sets": [(s.name, len(s.frames)) for s in sets],
        "classes": every_class,
        "seed": seed,
        "start": start and hashlib.sha256(start.read_bytes()).hexdigest(),
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
    }
    sample = torch.cat([batch.pictures for batch in rounds[0][:8]])
    saved = _read_checkpoint(checkpoint) if checkpoint.exists() else None
    if saved and saved["recipe"] != recipe:
        raise SettingError(
            f"{checkpoint} is from other data, classes, start, seed or release. Delete it or change --out."
        )
    if not saved and not start:
        load_imagenet(network.maps, to_pixels(sample))

    network.maps.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.maps.stem.requires_grad_(False)
    average = AveragedModel(network, avg_fn=_recent_mean, use_buffers=True)
    optimiser = _optimiser(network)
    parts: dict[str, torch.nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "average": average,
        "optimiser": optimiser,
    }
    if saved:
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    network.maps.stem.eval()

    first, last = saved["round"] if saved else 0, math.ceil(steps / BATCHES_A_ROUND)
    loader = DataLoader(rounds, batch_size=None, sampler=range(first, last), num_workers=1, prefetch_factor=3)
    with tqdm(
        desc="features", total=last * BATCHES_A_ROUND, initial=first * BATCHES_A_ROUND, unit="step"
    ) as bar:
        for number, batches in enumerate(_plainly(loader), first):
            torch.manual_seed(seed * 1_000_003 + number)
            means: dict[str, float] = {}
            for step, batch in enumerate(batches, number * BATCHES_A_ROUND):
                for group in optimiser.param_groups:
                    group["lr"] = group["peak"] * _schedule(step, last * BATCHES_A_ROUND)
                terms = losses(network, batch)
                torch.stack(list(terms.values())).sum().backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 10.0, foreach=True)
                optimiser.step()
                optimiser.zero_grad()
                if step % 5 == 0:
                    average.update_parameters(network)
                means |= {k: means.get(k, 0) + term.item() / len(batches) for k, term in terms.items()}
            bar.set_postfix(means, refresh=False)
            bar.update(len(batches))
            if (number + 1) % ROUNDS_A_CHECKPOINT == 0 or number + 1 == last:
                state = {name: part.state_dict() for name, part in parts.items()}
                with atomic_path(checkpoint) as partial:
                    torch.save(state | {"round": number + 1, "recipe": recipe}, partial)
    network.load_state_dict(average.module.state_dict())
    save_weights(network, every_class, weights)
    return export_features(network.eval(), sample)


def _read_checkpoint(path: Path) -> dict:
    try:
        return torch.load(path, weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise SettingError(f"{path} is damaged. Delete it to start again.") from error


def _plainly(loader: DataLoader) -> Iterator[list[Batch]]:
    """The loader's rounds. torch puts its worker's traceback before an error's own last line."""
    try:
        yield from loader
    except FrameError as error:
        raise FrameError(str(error).rpartition("FrameError: ")[2].strip()) from error


def _optimiser(network: FeatureNetwork) -> torch.optim.Optimizer:
    groups = []
    for pretrained, decays in itertools.product([True, False], repeat=2):
        members = [
            parameter
            for name, parameter in network.named_parameters()
            if parameter.requires_grad and ("blocks" in name, parameter.ndim > 1) == (pretrained, decays)
        ]
        peak = PRETRAINED_RATE if pretrained else NEW_RATE
        groups.append({"params": members, "peak": peak, "weight_decay": 0.05 * decays})
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def _recent_mean(mean: torch.Tensor, value: torch.Tensor, count: torch.Tensor | int) -> torch.Tensor:
    """A moving average of weights, whose memory grows with the run so that a short one is not held back."""
    return mean + max(0.015, 10 / (int(count) + 10)) * (value - mean)


def _schedule(step: int, steps: int) -> float:
    """Warm up, hold, then fall over the last 60%, so that a run can be lengthened part-way."""
    return min((step + 1) / min(WARM_UP_STEPS, steps / 5), 1.0, (steps - step) / (0.6 * steps))
