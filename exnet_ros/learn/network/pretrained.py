"""Start the maps from ImageNet weights."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from exnet_ros.learn.network.layers import PIXEL_STEP, STEM, Conv, Maps

SOURCE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
IMAGENET_BGR_STD = torch.tensor([57.375, 57.12, 58.395])


@torch.no_grad()
def load_imagenet(maps: Maps, pixels: Tensor) -> None:
    """Copy the weights in, and halve the stem by what its channels do on sample `pixels`."""
    weights = {
        k.replace("bn1.", "bn."): v
        for k, v in load_file(hf_hub_download(SOURCE, "model.safetensors")).items()
    }
    stem = Conv(3, 32, 3, 2).eval()
    stem.conv.weight.copy_(
        weights["conv_stem.weight"].flip(1) / (IMAGENET_BGR_STD * PIXEL_STEP)[:, None, None]
    )
    stem.bn.load_state_dict({k[3:]: v for k, v in weights.items() if k.startswith("bn.")})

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
