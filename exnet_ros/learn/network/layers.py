"""The feature network: MobileNetV4-conv-small, cut short and narrowed, under a stride-8 neck."""

import math
from collections import OrderedDict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from exnet_ros.features.geometry import (
    CELL,
    COARSE_CELL,
    COARSE_GRID,
    FINE_GRID,
    PIXEL_STEP,
    PIXEL_ZERO,
    UNIT_BOX,
    grid_points,
)

FINE, COARSE, HIDDEN, EMBEDDING = 64, 128, 256, 64
NECK16, NECK8 = 64, 48
# Channels of the stem, inside the stride-8 stage, and inside each block at strides 16 and 32.
PUBLISHED_WIDTHS = (32, 96, 192, 192, 192, 192, 192, 384, 576, 512, 512, 384, 512, 512)
PRUNED_WIDTHS = (16, 80, 144, 128, 128, 128, 128, 256, 320, 320, 320, 256)
CLASSIFIER_WIDTH = 960
HEADING_BINS = 24
COSINE_GAIN = 10.0  # lets a linear layer reach confident logits from a unit vector


class Conv(nn.Module):
    """Convolution, batch norm and an optional ReLU: one int8 operator after export."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs, momentum=0.03)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn(self.conv(x))
        return x.relu_() if self.relu else x


class Bottleneck(nn.Module):
    """MobileNetV4's block, under timm's names. `start` and `mid` are depthwise sizes, or 0."""

    def __init__(self, wide: int, inputs: int, outputs: int, start: int, mid: int) -> None:
        super().__init__()
        self.residual = inputs == outputs
        stride = 1 if self.residual else 2
        self.dw_start = Conv(inputs, inputs, start, groups=inputs, relu=False) if start else None
        self.pw_exp = Conv(inputs, wide)
        self.dw_mid = Conv(wide, wide, mid, stride, groups=wide) if mid else None
        self.pw_proj = Conv(wide, outputs, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in self.children():
            y = layer(y)
        return x + y if self.residual else y


def _stages(stem: int, early: int, *expansions: int) -> list[nn.Sequential]:
    """MobileNetV4-conv-small from stride 4 to 32, with one block for each of `expansions`."""
    by16 = [(64, 96, 5, 5), *[(96, 96, 0, 3)] * 4, (96, 96, 3, 0)]
    by32 = [(96, 128, 3, 3), (128, 128, 5, 5), *[(128, 128, 0, 5)] * 2, *[(128, 128, 0, 3)] * 2]
    blocks = [Bottleneck(wide, *shape) for wide, shape in zip(expansions, by16 + by32, strict=False)]
    return [
        nn.Sequential(Conv(stem, 32, 3, 2), Conv(32, 32)),
        nn.Sequential(Conv(32, early, 3, 2), Conv(early, 64)),
        nn.Sequential(*blocks[: len(by16)]),
        nn.Sequential(*blocks[len(by16) :]),
    ]


def classifier() -> nn.Module:
    """The whole of MobileNetV4-conv-small, up to its pooling."""
    blocks = nn.Sequential(*_stages(*PUBLISHED_WIDTHS), nn.Sequential(Conv(COARSE, CLASSIFIER_WIDTH)))
    return nn.Sequential(OrderedDict(stem=Conv(3, 32, 3, 2), blocks=blocks))


class Maps(nn.Module):
    """B×3×H×W pixels to a fine (B×64×H/8×W/8) and a coarse (B×128×H/32×W/32) map."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Conv(3, PRUNED_WIDTHS[0], 3, 2)
        self.blocks = nn.ModuleList(_stages(*PRUNED_WIDTHS))
        self.from32, self.from16, self.from8 = Conv(COARSE, NECK16), Conv(96, NECK16), Conv(64, NECK8)
        self.mix16 = nn.Sequential(Conv(NECK16, NECK16, 3, groups=NECK16, relu=False), Conv(NECK16, NECK8))
        self.mix8 = Conv(NECK8, FINE, 3)
        self.enlarge = nn.Upsample(scale_factor=2)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        by8 = self.blocks[1](self.blocks[0](self.stem(pixels)))
        by16 = self.blocks[2](by8)
        by32 = self.blocks[3](by16)
        mixed = self.mix16(self.from16(by16) + self.enlarge(self.from32(by32)))
        return self.mix8(self.from8(by8) + self.enlarge(mixed)), by32


class FeatureNetwork(nn.Module):
    """The maps, the layers that describe a window, and the heads that only shape them."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.maps = Maps()
        self.evidence = nn.Linear(FINE, class_count)
        self.offset = nn.Linear(FINE, 4)
        sampled = FINE * len(FINE_GRID) ** 2 + COARSE * len(COARSE_GRID) ** 2 + 2
        self.first = nn.Linear(sampled, HIDDEN, bias=False)
        self.first_norm = nn.BatchNorm1d(HIDDEN, momentum=0.03)
        self.second = nn.Linear(HIDDEN, HIDDEN)
        self.refine = nn.Linear(HIDDEN, 4)
        self.embed = nn.Linear(HIDDEN, EMBEDDING)
        # These read the unit-length embedding, so that near vectors share class, heading and size.
        self.classify = nn.Linear(EMBEDDING, class_count)
        self.heading = nn.Linear(EMBEDDING, HEADING_BINS + 2)
        self.size = nn.Linear(EMBEDDING, 3)
        nn.init.constant_(self.evidence.bias, -math.log(200))
        nn.init.constant_(self.classify.bias, -3)
        for head in (self.evidence, self.offset, self.refine, self.classify, self.heading, self.size):
            nn.init.normal_(head.weight, std=0.005)
        for head in (self.offset, self.refine):
            nn.init.zeros_(head.bias)

    def describe(self, fine: Tensor, coarse: Tensor, boxes: Tensor) -> Tensor:
        """The hidden vectors, BR×256, of B×R×4 boxes in network pixels."""
        log_size = ((boxes[..., 2:] - boxes[..., :2]) / UNIT_BOX).log()
        samples = [_sample(fine, boxes, FINE_GRID, CELL), _sample(coarse, boxes, COARSE_GRID, COARSE_CELL)]
        first = self.first_norm(self.first(torch.cat([*samples, log_size], -1).flatten(0, 1))).relu()
        return (first + self.second(first)).relu()


def to_pixels(pictures: Tensor) -> Tensor:
    """B×H×W×3 uint8 BGR to the network's input."""
    return (pictures.permute(0, 3, 1, 2).float() - PIXEL_ZERO) * PIXEL_STEP


def _sample(feature_map: Tensor, boxes: Tensor, grid: np.ndarray, cell: int) -> Tensor:
    """Bilinear samples in B×R boxes, B×R×(row, column, channel)."""
    shares = torch.from_numpy(grid_points(grid))
    points = boxes[..., None, :2] + shares * (boxes[..., None, 2:] - boxes[..., None, :2])
    extent = torch.tensor(feature_map.shape[:1:-1]) * cell
    sampled = functional.grid_sample(
        feature_map, points / extent * 2 - 1, padding_mode="border", align_corners=False
    )
    return sampled.permute(0, 2, 3, 1).flatten(2)
