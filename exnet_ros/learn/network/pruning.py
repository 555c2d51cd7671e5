"""Copy a wide network into a narrower one with the same layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from exnet_ros.learn.network.layers import Conv


@torch.no_grad()
def pruned_weights(wide: nn.Module, narrow: nn.Module, pixels: Tensor) -> dict[str, Tensor]:
    """`wide`'s weights in `narrow`'s shapes, cut by what the channels do on sample `pixels`.

    Layers must be listed in the order that they run.
    """
    sources, weights = dict(wide.eval().named_modules()), wide.state_dict()
    layers = {name: own for name, own in narrow.named_modules() if isinstance(own, Conv) and name in sources}
    inputs: dict[nn.Module, Tensor] = {}
    for name in layers:
        sources[name].register_forward_pre_hook(lambda layer, given: inputs.update({layer: given[0]}))
    wide(pixels)

    writers: list[str] = []
    for name, layer in layers.items():
        if writers and layer.conv.groups == 1:
            prune(weights, writers, name, inputs[sources[name]], layer.conv.in_channels)
            writers = []
        if layer.conv.out_channels < len(weights[f"{name}.conv.weight"]):
            writers.append(name)
    return weights


def prune(weights: dict[str, Tensor], writers: Sequence[str], reader: str, given: Tensor, count: int) -> None:
    """Keep `count` of the channels that `writers` make, and that `reader` was `given` as B×C×H×W."""
    activity, kernel = given.transpose(0, 1).flatten(1), weights[f"{reader}.conv.weight"]
    covariance = torch.cov(activity).double()
    covariance += 1e-4 * covariance.diag().mean() * torch.eye(len(covariance))
    kept = _most_telling(covariance, kernel.square().sum((0, 2, 3)), count)
    # The reader gets the dropped channels from their regression on the kept ones.
    regression = torch.linalg.solve(covariance[kept][:, kept], covariance[kept]).float()
    constants = activity.mean(1) - activity.mean(1)[kept] @ regression
    weights[f"{reader}.conv.weight"] = torch.einsum("oihw,ki->okhw", kernel, regression)
    weights[f"{reader}.bn.running_mean"] = (
        weights[f"{reader}.bn.running_mean"] - kernel.sum((2, 3)) @ constants
    )
    prefixes = tuple(f"{writer}." for writer in writers)
    weights |= {name: v[kept] for name, v in weights.items() if name.startswith(prefixes) and v.ndim}


def _most_telling(covariance: Tensor, importance: Tensor, count: int) -> list[int]:
    """Greedily pick the channels that explain most of the others' weighted variance."""
    kept = []
    for _ in range(count):
        explained = (covariance.square() * importance[:, None]).sum(0) / (covariance.diag() + 1e-9)
        kept.append(best := int(explained.argmax()))
        covariance = covariance - torch.outer(covariance[best], covariance[best]) / covariance[best, best]
    return kept
