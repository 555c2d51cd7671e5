"""Make a model's close look from the ImageNet network. Nothing in it is trained."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from exnet_ros.features.base import Scanner
from exnet_ros.features.close_look import crops, look_closely
from exnet_ros.learn.background import Moments
from exnet_ros.learn.network.layers import CLASSIFIER_WIDTH
from exnet_ros.learn.network.pretrained import imagenet_classifier
from exnet_ros.learn.network.quantise import add_int8
from exnet_ros.learn.rehearsal import coarsened, gather_sundries
from exnet_ros.learn.shots import Shot
from exnet_ros.model.contents import CloseLook, Rehearsal
from exnet_ros.runtime import Graph, Runtime

DIMENSIONS = 160
SHOTS, RANGING_SHOTS = 2400, 64
SHRINKAGE = 2.0


@torch.no_grad()
def make_close_look(
    scanner: Scanner, shots: Sequence[Shot], common: Sequence[str], runtime: Runtime, rng: np.random.Generator
) -> CloseLook:
    """Its negatives come first from the shots that show more than the `common` classes."""
    ranging = [shot for shot in shots if len(shot.frame.boxes)][:RANGING_SHOTS]
    shown = [crops(bgr := shot.picture(), shot.shown(shot.frame.boxes[:1], bgr.shape[1])) for shot in ranging]

    graph = Graph()
    (cells,) = add_int8(graph, imagenet_classifier(), torch.from_numpy(np.concatenate(shown)))
    values = graph.op("DequantizeLinear", cells.name, cells.step, cells.zero)
    pooled = graph.op("ReduceMean", values, axes=[1, 2], keepdims=0)
    look = partial(look_closely, runtime.session(graph.serialise(pooled), heavy=True))
    sundries = gather_sundries(scanner, shots, common, SHOTS, rng, look)

    moments = Moments()
    moments.add(sundries.descriptors)
    background = moments.background(SHRINKAGE)
    axes = np.linalg.eigh(background.covariance)[1][:, CLASSIFIER_WIDTH - DIMENSIONS :]
    projected = graph.op("MatMul", pooled, graph.half_constant(axes))
    rehearsal = Rehearsal(coarsened(sundries.descriptors.astype(np.float32) @ axes), sundries.labels)
    return CloseLook(graph.serialise(projected), background.projected(axes), rehearsal)
