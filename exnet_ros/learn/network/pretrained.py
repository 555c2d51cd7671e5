"""Start the maps from ImageNet weights."""

import re

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from exnet_ros.errors import SettingError
from exnet_ros.features.geometry import PIXEL_STEP
from exnet_ros.learn.network.layers import Maps, classifier
from exnet_ros.learn.network.pruning import pruned_weights

SOURCE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
IMAGENET_BGR_STD = torch.tensor([57.375, 57.12, 58.395])


def imagenet_classifier() -> nn.Module:
    """The published network up to its pooling, with the stem turned to its BGR input."""
    try:
        published = load_file(hf_hub_download(SOURCE, "model.safetensors"))
    except OSError as error:
        raise SettingError(f"cannot download {SOURCE} from Hugging Face: {error}") from error
    weights = {re.sub("^bn1", "stem.bn", name).replace("bn1", "bn"): v for name, v in published.items()}
    scales = IMAGENET_BGR_STD * PIXEL_STEP
    weights["stem.conv.weight"] = weights["conv_stem.weight"].flip(1) / scales[:, None, None]
    network = classifier().eval()
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network


def load_imagenet(maps: Maps, pixels: Tensor) -> None:
    """Copy the weights in, pruned by what their channels do on sample `pixels`."""
    weights = pruned_weights(imagenet_classifier(), maps, pixels)
    maps.load_state_dict({k: weights.get(k, v) for k, v in maps.state_dict().items()})
