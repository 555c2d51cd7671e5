"""Mid-level parts in the scoring graph (Kuang §4): responses, max-pooling, and the SVM's terms."""

import numpy as np

from exnet_ros.model.contents import Parts
from exnet_ros.runtime import Graph


def add_pooling(graph: Graph, filters: np.ndarray, span: tuple[int, int]) -> tuple[str, str]:
    """Add the input "detail", its M×P×y×x responses, and their M×P×5 maxima on 1×1 and 2×2 grids."""
    responses = graph.op("Conv", graph.input("detail", ["count", filters.shape[1], *span]), filters)
    positions = np.array(span) - filters.shape[2:] + 1
    # With an odd number of positions, the middle one belongs to both halves.
    quarters = graph.op(
        "MaxPool", responses, kernel_shape=((positions + 1) // 2).tolist(), strides=(positions // 2).tolist()
    )
    quarters = graph.op("Reshape", quarters, [0, 0, 4])
    return responses, graph.op("Concat", graph.op("ReduceMax", quarters, axes=[2]), quarters, axis=2)


def add_parts(graph: Graph, parts: Parts) -> tuple[str, str]:
    """Add the M×P terms, and the responses."""
    responses, pooled = add_pooling(graph, parts.filters, parts.span)
    weighted = graph.op("ReduceSum", graph.op("Mul", pooled, parts.weights), [2], keepdims=0)
    return graph.op("Add", weighted, parts.biases), responses


def part_boxes(parts: Parts, responses: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Where in a window's box each part's P×y×x responses peak, P×4."""
    rows, columns = np.divmod(responses.reshape(len(responses), -1).argmax(1), responses.shape[2])
    height, width = parts.filters.shape[2:]
    shares = np.column_stack([columns, rows, columns + width, rows + height]) / np.tile(parts.span[::-1], 2)
    return np.tile(window[:2], 2) + shares * np.tile(window[2:] - window[:2], 2)
