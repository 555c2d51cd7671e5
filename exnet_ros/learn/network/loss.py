"""What the feature network is trained for: cells that find objects, and windows that tell them apart."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from exnet_ros.features.geometry import CELL, OFFSET_STEP, REFINE_LIMIT, REFINE_STEP, UNIT_BOX
from exnet_ros.learn.network.batches import Batch
from exnet_ros.learn.network.layers import COSINE_GAIN, HEADING_BINS, FeatureNetwork, to_pixels

WINDOWS_A_MOSAIC = 56
HEADING_CONCENTRATION = 30.0  # von Mises, about 10°


def losses(network: FeatureNetwork, batch: Batch) -> dict[str, Tensor]:
    """The loss terms of one batch."""
    fine, coarse = network.maps(to_pixels(batch.pictures))
    for feature_map in (fine, coarse):  # sampling's gradient is channels-first, which slows every layer
        feature_map.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
    cells = fine.permute(0, 2, 3, 1).flatten(1, 2)
    rows, columns = torch.meshgrid(torch.arange(fine.shape[2]), torch.arange(fine.shape[3]), indexing="ij")
    points = (torch.stack([columns, rows], -1).flatten(0, 1) + 0.5) * CELL
    offsets, logits = network.offset(cells), network.evidence(cells)
    size = offsets[..., 2:].clamp(-3, 3).exp() * UNIT_BOX
    centre = points + offsets[..., :2] * OFFSET_STEP * size
    boxes = torch.cat([centre - size / 2, centre + size / 2], -1)

    terms = _cell_losses(batch, logits, boxes)
    if len(batch.boxes):
        windows, known = _choose_windows(batch, logits.detach(), boxes.detach())
        terms |= _window_losses(network, batch, network.describe(fine, coarse, windows), windows, known)
    return terms


def _cell_losses(batch: Batch, logits: Tensor, boxes: Tensor) -> dict[str, Tensor]:
    """Quality focal loss (Li et al. 2020): a cell's evidence predicts the IoU of its box."""
    owned = batch.owners >= 0
    owners = batch.owners[owned]
    overlap, generalised = _overlap(boxes[owned], batch.boxes[owners])
    targets = torch.zeros_like(logits)
    targets[(*owned.nonzero().T, batch.classes[owners])] = 0.2 + 0.8 * overlap.detach()
    focal = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    focal = focal * (logits.sigmoid() - targets).square() * (batch.known | owned[..., None])
    count = 0.5 * len(owners) + 60  # steadier than the count alone
    return {"evidence": 2 * focal.sum() / count, "offset": 2 * (1 - generalised).sum() / count}


def _choose_windows(batch: Batch, logits: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Windows like those that the cascade passes: half on objects, half the likeliest others."""
    owned = batch.owners >= 0
    cell_counts = torch.bincount(batch.owners[owned], minlength=len(batch.boxes))[batch.owners.clamp(min=0)]
    claims = cell_counts * _class_counts(batch.classes)[batch.owners.clamp(min=0)].sqrt()
    noise = -(-torch.rand(owned.shape).clamp(min=1e-9).log()).log()
    likeliest = logits.masked_fill(~batch.known, -20).amax(-1) + 0.7 * noise
    on_objects = torch.where(owned, 50 + noise - claims.log(), noise).topk(WINDOWS_A_MOSAIC // 2).indices
    others = likeliest.masked_fill(owned, -50).topk(WINDOWS_A_MOSAIC // 2).indices
    chosen = torch.arange(len(boxes))[:, None], torch.cat([on_objects, others], 1)
    windows = boxes[chosen]
    # Boxes on frames that the network knows are better than they will be on new ones.
    jitter = (torch.randn_like(windows) * 0.08 * torch.rand(*windows.shape[:2], 1)).clamp(-0.3, 0.3)
    return _moved(windows, jitter), batch.known[chosen].flatten(0, 1)


def _window_losses(
    network: FeatureNetwork, batch: Batch, hidden: Tensor, windows: Tensor, known: Tensor
) -> dict[str, Tensor]:
    same_mosaic = torch.arange(len(windows)).repeat_interleave(windows.shape[1])[:, None] == batch.mosaics
    windows = windows.flatten(0, 1)
    overlap, matches = (_overlap(windows[:, None], batch.boxes)[0] * same_mosaic).max(1)
    refined = _moved(windows, (REFINE_STEP * network.refine(hidden)).clamp(-REFINE_LIMIT, REFINE_LIMIT))
    refined_overlap, generalised = _overlap(refined, batch.boxes[matches])
    near, good = overlap > 0.35, overlap > 0.5
    count = 0.5 * near.sum() + 40

    embedding = functional.normalize(network.embed(hidden)) * COSINE_GAIN
    targets = torch.zeros(known.shape)
    quality = ((refined_overlap.detach() - 0.35) / 0.5).clamp(0, 1) * (overlap > 0.2)
    targets[torch.arange(len(matches)), batch.classes[matches]] = quality
    class_loss = functional.binary_cross_entropy_with_logits(
        network.classify(embedding), targets, reduction="none"
    )

    headed = good & batch.alphas[matches].isfinite()
    alphas, heading = batch.alphas[matches][headed, None], network.heading(embedding[headed])
    bins = torch.arange(HEADING_BINS) * 2 * math.pi / HEADING_BINS
    spread = (HEADING_CONCENTRATION * (alphas - bins).cos()).softmax(1)
    # The doubled angle is the object's axis, which stays learnable when front and back look alike.
    axis = torch.cat([(2 * alphas).cos(), (2 * alphas).sin()], 1)
    heading_loss = functional.kl_div(heading[:, 2:].log_softmax(1), spread, reduction="none").sum(1)
    heading_loss = heading_loss + (0.5 * heading[:, :2] - axis).abs().sum(1)
    rarity = (len(alphas) / _class_counts(batch.classes[matches][headed])).sqrt().clamp(max=2.5)

    sized = good & batch.sizes[matches, 0].isfinite()
    size_error = (0.2 * network.size(embedding[sized]) - batch.sizes[matches][sized].log() + 0.5).abs()
    return {
        "class": (class_loss * (known | good[:, None])).sum() / count,
        "refine": 3 * (1 - generalised)[near].sum() / count,
        "heading": 0.6 * (rarity * heading_loss).sum() / count,
        "size": (size_error * torch.tensor([0.5, 0.5, 2.0])).sum() / count,
    }


def _class_counts(classes: Tensor) -> Tensor:
    """For each of N classes, how many of the N are the same."""
    return torch.bincount(classes)[classes]


def _moved(boxes: Tensor, shares: Tensor) -> Tensor:
    """Move each side by a share of the box's width or height."""
    size = boxes[..., 2:] - boxes[..., :2]
    return boxes + shares * torch.cat([size, size], -1)


def _overlap(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes that broadcast against each other."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    (low1, high1), (low2, high2) = first.split(2, -1), second.split(2, -1)
    shared = area(torch.maximum(low1, low2), torch.minimum(high1, high2))
    union = area(low1, high1) + area(low2, high2) - shared
    hull = area(torch.minimum(low1, low2), torch.maximum(high1, high2))
    return shared / union, shared / union - 1 + union / hull
