"""Turn a network into int8 ONNX operators."""

import operator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from exnet_ros.features.geometry import PIXEL_STEP, PIXEL_ZERO
from exnet_ros.learn.network.layers import Conv, to_pixels
from exnet_ros.runtime import Graph

# AVX2 adds two byte products in 16 bits, which full-range weights would overflow.
DENSE_WEIGHT_LIMIT, DEPTHWISE_WEIGHT_LIMIT = 64, 127
MOST_CHANNEL_GAIN = 16.0
VALUES_AN_OUTLIER = 30_000


class Quantised(NamedTuple):
    """A uint8 tensor that stands for (value - zero) * step / gains."""

    name: str
    step: float
    zero: np.uint8
    gains: np.ndarray | float = 1.0  # a factor a channel, which the next convolution takes out again


def add_int8(graph: Graph, network: nn.Module, pictures: Tensor) -> list[Quantised]:
    """Add the input "bgra" and a network's outputs, channels last, ranged on B×H×W×3 `pictures`."""
    traced = fx.GraphModule(network, _Tracer().trace(network))
    bgra = graph.input("bgra", ["count", "height", "width", 4], np.uint8)
    pixels = Quantised(graph.op("Transpose", bgra, perm=[0, 3, 1, 2]), PIXEL_STEP, np.uint8(PIXEL_ZERO))
    writer = _Writer(traced, graph, pixels)
    writer.run(to_pixels(pictures))
    outputs = [writer.written[node] for node in traced.graph.output_node().all_input_nodes]
    return [each._replace(name=graph.op("Transpose", each.name, perm=[0, 2, 3, 1])) for each in outputs]


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Conv | nn.Upsample)


class _Writer(fx.Interpreter):
    """Runs the float network, and writes each step with the range that its output took."""

    def __init__(self, traced: fx.GraphModule, graph: Graph, pixels: Quantised) -> None:
        super().__init__(traced)
        self._onnx = graph
        self.written = {next(iter(traced.graph.nodes)): pixels}

    def run_node(self, node: fx.Node) -> Any:
        values = super().run_node(node)
        if node.op in ("placeholder", "output"):
            return values
        sources = [self.written[source] for source in node.all_input_nodes]
        if node.target is operator.add:
            step, zero = _range(values)
            operands = [part for source in sources for part in source[:3]]
            name = self._onnx.op("QLinearAdd", *operands, step, zero, domain="com.microsoft")
            self.written[node] = Quantised(name, step, zero)
        elif layer := self._convolution_at(node):
            means = self.env[node.all_input_nodes[0]].mean((0, 2, 3)).numpy()
            read_by_convolutions = all(self._convolution_at(user) for user in node.users)
            self.written[node] = self._convolve(layer, sources[0], means, values, read_by_convolutions)
        else:
            self.written[node] = sources[0]._replace(name=self._enlarge(sources[0].name, values.shape[1]))
        return values

    def _convolution_at(self, node: fx.Node) -> Conv | None:
        layer = self.fetch_attr(str(node.target)) if node.op == "call_module" else None
        return layer if isinstance(layer, Conv) else None

    def _convolve(
        self, layer: Conv, source: Quantised, means: np.ndarray, values: Tensor, equalise: bool
    ) -> Quantised:
        """`means` are those of the input's channels, and `values` is the float output."""
        fused = fuse_conv_bn_eval(layer.conv, layer.bn)
        assert fused.bias is not None
        gains = np.ones(fused.out_channels, np.float32)
        if equalise:  # one step serves all channels, so the quiet ones are turned up
            peaks = values.abs().amax((0, 2, 3)).numpy()
            gains = (peaks.max() / np.maximum(peaks, peaks.max() / MOST_CHANNEL_GAIN)) ** 0.8
        step, zero = _range(values * torch.from_numpy(gains)[:, None, None])

        depthwise = fused.groups > 1
        by_input = (-1, 1, 1, 1) if depthwise else (1, -1, 1, 1)
        weights = (
            fused.weight.detach().numpy() * gains[:, None, None, None] / np.reshape(source.gains, by_input)
        )
        biases = fused.bias.detach().numpy() * gains / source.step
        limit = DEPTHWISE_WEIGHT_LIMIT if depthwise else DENSE_WEIGHT_LIMIT
        # The second bound keeps the bias of a dead channel within 32 bits.
        steps = np.maximum(np.abs(weights).max((1, 2, 3)) / limit, np.abs(biases) / 2**24 + 1e-12)
        exact = weights / steps[:, None, None, None]
        # Rounding the weights shifts each output's mean, and the bias shifts it back.
        shifts = ((exact - exact.round()) * (means * source.gains / source.step).reshape(by_input)).sum(
            (1, 2, 3)
        )
        if fused.in_channels == 3:
            exact = np.pad(exact, ((0, 0), (0, 1), (0, 0), (0, 0)))
        name = self._onnx.op(
            "QLinearConv",
            *source[:3],
            exact.round().astype(np.int8),
            steps,
            np.zeros(len(steps), np.int8),
            step,
            zero,  # 0 after a ReLU, so saturation does its work
            (biases / steps + shifts).round().astype(np.int32),
            strides=fused.stride,
            pads=fused.padding * 2,
            group=fused.groups,
        )
        return Quantised(name, step, zero, gains)

    def _enlarge(self, name: str, channels: int) -> str:
        """Repeat each cell 2×2. Copying whole cells is several times faster than Resize."""
        op = self._onnx.op
        cells = op("Transpose", name, perm=[0, 2, 3, 1])
        rows = op("Reshape", op("Concat", cells, cells, axis=3), [0, 0, -1])
        shape = op("Mul", op("Shape", cells), [1, 2, 2, 1])
        enlarged = op("Reshape", op("Concat", rows, rows, axis=2), shape)
        return op("Transpose", op("Reshape", enlarged, [0, 0, 0, channels]), perm=[0, 3, 1, 2])


def _range(values: Tensor) -> tuple[float, np.uint8]:
    """The step and zero that cover all but the rarest of B×C×H×W values."""
    rows = values.flatten(1)
    rank = 1 + rows.shape[1] // VALUES_AN_OUTLIER
    low = min(float(rows.topk(rank, largest=False).values[:, -1].quantile(0.25)), 0.0)
    high = max(float(rows.topk(rank).values[:, -1].quantile(0.75)), 1e-6)
    step = (high - low) / 255
    return step, np.uint8(round(-low / step))
