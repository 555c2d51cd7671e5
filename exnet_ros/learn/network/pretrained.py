"""Start the maps from ImageNet weights."""

import re

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from exnet_ros.errors import SettingError
from exnet_ros.features.geometry import PIXEL_STEP
from exnet_ros.learn.network.layers import STEM, Conv, Maps

SOURCE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
IMAGENET_BGR_STD = torch.tensor([57.375, 57.12, 58.395])


def imagenet_weights() -> dict[str, Tensor]:
    """The published weights under this package's names, with the stem turned to its BGR input."""
    try:
        published = load_file(hf_hub_download(SOURCE, "model.safetensors"))
    except OSError as error:
        raise SettingError(f"cannot download {SOURCE} from Hugging Face: {error}") from error
    weights = {re.sub("^bn1", "stem.bn", name).replace("bn1", "bn"): v for name, v in published.items()}
    scales = IMAGENET_BGR_STD * PIXEL_STEP
    return weights | {"stem.conv.weight": weights["conv_stem.weight"].flip(1) / scales[:, None, None]}


@torch.no_grad()
def load_imagenet(maps: Maps, pixels: Tensor) -> None:
    """Copy the weights in, and halve the stem by what its channels do on sample `pixels`."""
    weights, stem = imagenet_weights(), Conv(3, 32, 3, 2).eval()
    stem.load_state_dict({name: weights[f"stem.{name}"] for name in stem.state_dict()})

    reader = weights["blocks.0.0.conv.weight"]
    activity = stem(pixels).permute(1, 0, 2, 3).flatten(1)
    covariance = torch.cov(activity).double() + 1e-6 * torch.eye(32)
    kept = _most_telling(covariance, reader.square().sum((0, 2, 3)))
    # The next layer reads the dropped channels through their regression on the kept ones.
    regression = torch.linalg.solve(covariance[kept][:, kept], covariance[kept]).float()
    weights["blocks.0.0.conv.weight"] = torch.einsum("oihw,ki->okhw", reader, regression)
    weights |= {f"stem.{k}": v[kept] if v.ndim else v for k, v in stem.state_dict().items()}
    maps.load_state_dict({k: weights.get(k, v) for k, v in maps.state_dict().items()})


def _most_telling(covariance: Tensor, importance: Tensor) -> list[int]:
    """Greedily pick the channels that explain most of the others' weighted variance."""
    kept = []
    for _ in range(STEM):
        explained = (covariance.square() * importance[:, None]).sum(0) / (covariance.diag() + 1e-9)
        kept.append(best := int(explained.argmax()))
        covariance = covariance - torch.outer(covariance[best], covariance[best]) / covariance[best, best]
    return kept
