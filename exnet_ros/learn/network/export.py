"""Write a trained network as the two ONNX graphs of `LearnedFeatures`.

maps:      bgra (1×H×W×4 uint8) -> cells (N×F), offsets (N×4), fine, coarse (1×h×w×C uint8)
describe:  fine, coarse, windows (M×4, network pixels) -> descriptors (M×D), refined boxes (M×4)
"""

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_linear_bn_eval

from exnet_ros.features.geometry import (
    CELL,
    COARSE_CELL,
    COARSE_GRID,
    FINE_GRID,
    REFINE_LIMIT,
    REFINE_STEP,
    UNIT_BOX,
    grid_points,
)
from exnet_ros.features.learned import LearnedFeatures
from exnet_ros.learn.network.layers import COARSE, FINE, FeatureNetwork
from exnet_ros.learn.network.quantise import DENSE_WEIGHT_LIMIT, Quantised, add_int8
from exnet_ros.runtime import Graph


@torch.no_grad()
def export_features(network: FeatureNetwork, pictures: Tensor) -> tuple[LearnedFeatures, np.ndarray]:
    """The features, in int8 ranged on B×H×W×3 `pictures`, and the D×d projection to the embedding."""
    graph = Graph()
    fine, coarse = add_int8(graph, network.maps, pictures)
    channels = graph.op("DequantizeLinear", graph.op("Reshape", fine.name, [-1, FINE]), fine.step, fine.zero)
    # Evidence is near zero on all background, which is what lets a linear discriminant rank well.
    evidence = graph.op("Sigmoid", _linear(graph, channels, network.evidence))
    cells = graph.op("Concat", channels, evidence, axis=1)
    maps = graph.serialise(cells, _linear(graph, channels, network.offset), fine.name, coarse.name)
    projection = np.pad(network.embed.weight.numpy().T, ((0, COARSE), (0, 0)))
    return LearnedFeatures(maps, _describe_graph(network, fine, coarse)), projection


def _describe_graph(network: FeatureNetwork, fine: Quantised, coarse: Quantised) -> bytes:
    graph = Graph()
    windows = graph.input("windows", ["count", 4])
    size = graph.op("MatMul", windows, np.tile([[-1.0, 0], [0, -1], [1, 0], [0, 1]], 2))
    log_size = graph.op("Log", graph.op("Div", graph.op("Slice", size, [0], [2], [1]), UNIT_BOX))
    fine_samples = _sample(graph, fine._replace(name="fine"), FINE, CELL, FINE_GRID)
    coarse_samples = _sample(graph, coarse._replace(name="coarse"), COARSE, COARSE_CELL, COARSE_GRID)
    first = fuse_linear_bn_eval(network.first, network.first_norm)
    on_fine, on_coarse, on_size = np.split(first.weight.detach().numpy().T, [FINE * len(FINE_GRID) ** 2, -2])
    sums = graph.op(
        "Sum",
        _int8_product(graph, graph.op("Flatten", fine_samples), fine, on_fine),
        _int8_product(graph, graph.op("Flatten", coarse_samples), coarse, on_coarse),
        graph.op("Gemm", log_size, on_size, first.bias.detach().numpy()),
    )
    hidden = graph.op("Relu", sums)
    hidden = graph.op("Relu", graph.op("Add", hidden, _linear(graph, hidden, network.second)))
    # The coarse map is the least bent to the task, so it tells a false alarm from what it resembles.
    general = graph.op("ReduceMean", coarse_samples, axes=[1], keepdims=0)
    general = graph.op("Mul", graph.op("Sub", general, float(coarse.zero)), coarse.step)
    shares = graph.op("Mul", _linear(graph, hidden, network.refine), REFINE_STEP)
    moves = graph.op("Mul", graph.op("Clip", shares, -REFINE_LIMIT, REFINE_LIMIT), size)
    return graph.serialise(graph.op("Concat", hidden, general, axis=1), graph.op("Add", windows, moves))


def _sample(graph: Graph, source: Quantised, channels: int, cell: int, grid: np.ndarray) -> str:
    """Bilinear samples in the windows, M×points×channels, as floats in the source's steps.

    Gathering whole cells from the channels-last bytes is several times faster than GridSample.
    """
    graph.input(source.name, [1, f"{source.name}_rows", f"{source.name}_columns", channels], np.uint8)
    shares = grid_points(grid)
    counts = graph.op("Cast", graph.op("Shape", source.name), to=TensorProto.FLOAT)
    rows, columns = graph.op("Gather", counts, 1), graph.op("Gather", counts, 2)
    neighbours, weights = [], []
    for axis, (count, steps) in enumerate([(columns, [0.0, 1, 0, 1]), (rows, [0.0, 0, 1, 1])]):
        mixing = np.zeros((4, len(shares)))
        mixing[axis], mixing[axis + 2] = (1 - shares[:, axis]) / cell, shares[:, axis] / cell
        position = graph.op("Reshape", graph.op("Gemm", "windows", mixing, [-0.5]), [1, -1])
        # One row for each of a point's four neighbours.
        neighbour = graph.op("Add", graph.op("Floor", position), np.reshape(steps, (4, 1)))
        weights.append(graph.op("Sub", 1.0, graph.op("Abs", graph.op("Sub", position, neighbour))))
        neighbours.append(graph.op("Clip", neighbour, 0.0, graph.op("Sub", count, 1.0)))
    index = graph.op("Add", neighbours[0], graph.op("Mul", neighbours[1], columns))
    index = graph.op("Cast", graph.op("Reshape", index, [-1]), to=TensorProto.INT64)
    gathered = graph.op("Gather", graph.op("Reshape", source.name, [-1, channels]), index)
    # With the weights as its steps, dequantising also weighs, in one pass.
    row_weights = graph.op("Reshape", graph.op("Mul", *weights), [-1])
    weighted = graph.op("DequantizeLinear", gathered, row_weights, axis=0)
    mixed = graph.op("MatMul", np.ones((1, 4)), graph.op("Reshape", weighted, [4, -1]))
    return graph.op("Reshape", mixed, [-1, len(shares), channels])


def _int8_product(graph: Graph, samples: str, source: Quantised, weights: np.ndarray) -> str:
    """Samples of `source`, M×K, times K×N weights: twice as fast as in float, and a quarter the size."""
    steps = np.abs(weights).max(0) / DENSE_WEIGHT_LIMIT + 1e-12
    rows = graph.op("QuantizeLinear", samples, 1.0, np.uint8(0))
    sums = graph.op("MatMulInteger", rows, (weights / steps).round().astype(np.int8), source.zero)
    return graph.op("Mul", graph.op("Cast", sums, to=TensorProto.FLOAT), source.step * steps)


def _linear(graph: Graph, rows: str, layer: nn.Linear) -> str:
    return graph.op("Gemm", rows, layer.weight.detach().numpy().T, layer.bias.detach().numpy())
