"""Storing a graph's weights in 8 bits, with a scale for each output channel.

Only weights are rounded, and the runtime turns them back into floats when it loads the model.
Rounding the activations too would be faster, but CLIP's few huge channels then swamp the others.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

# The towers' nodes are named after `graph.Whole.towers`. The head is small, and is left exact.
IN_A_TOWER = "/towers."
# Smaller weights, such as those of depthwise convolutions, save little and are easily hurt.
LEAST_PER_CHANNEL = 64


def round_weights(model: onnx.ModelProto) -> None:
    """Replace, in place, the weights of the towers' matrix products and convolutions."""
    graph = model.graph
    stored = {weights.name: weights for weights in graph.initializer}
    restoring = []
    for node in graph.node:
        if node.op_type not in ("MatMul", "Gemm", "Conv") or not node.name.startswith(IN_A_TOWER):
            continue
        if (tensor := stored.pop(name := node.input[1], None)) is None:
            continue
        weights = numpy_helper.to_array(tensor)
        transposed = any(a.name == "transB" and a.i for a in node.attribute)
        channels = 0 if node.op_type == "Conv" or transposed else weights.ndim - 1
        if weights.size < LEAST_PER_CHANNEL * weights.shape[channels]:
            continue
        others = tuple(axis for axis in range(weights.ndim) if axis != channels)
        steps = np.abs(weights).max(axis=others, keepdims=True).clip(1e-12) / np.float32(127)
        levels = np.rint(weights / steps).astype(np.int8)
        tensor.CopyFrom(numpy_helper.from_array(levels, f"{name}/levels"))
        graph.initializer.append(numpy_helper.from_array(steps, f"{name}/steps"))
        restoring += [
            helper.make_node("Cast", [tensor.name], [f"{name}/floats"], to=onnx.TensorProto.FLOAT),
            helper.make_node("Mul", [f"{name}/floats", f"{name}/steps"], [name]),
        ]
    for position, node in enumerate(restoring):
        graph.node.insert(position, node)
