"""A transformer as an ONNX Runtime session, with its products in 8 bits or in float32.

A few channels of these models are far larger than the rest, which would all round to zero. So a
layer's inputs and weights get the same Hadamard rotation, which spreads the large channels over the
others and leaves the product unchanged. Each token is rounded on its own scale, so the images of a
batch don't affect each other.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from rennet.base.arrays import Floats
from rennet.encoders.portable.transformer import Block, Linear, Patches, Transformer

HEAD_WIDTH = 64
# The channels that a rotation mixes. More cost more time.
MIXED = 32
# The operators that are ONNX Runtime's own.
RUNTIME_OPS = {"MatMulIntegerToFloat", "MultiHeadAttention", "QuickGelu", "Gelu"}

Network = Callable[[NDArray[Any]], Floats]


def image_network(patches: Patches, transformer: Transformer, exact: bool) -> Network:
    """A function from uint8 pixels, (images, side, side, 3), to features."""
    graph, patch, across = _Graph(transformer, exact), patches.patch, patches.side // patches.patch
    x = graph.op("Transpose", graph.reshape("x", -1, patch, across, 3 * patch), perm=[0, 2, 1, 3])
    x = graph.op("Cast", graph.reshape(x, -1, across**2, 3 * patch**2), to=TensorProto.FLOAT)
    x = graph.op("Pad", graph.in_float32(x, patches.tiles), np.array([0, 1, 0, 0, 0, 0]))
    x = graph.op("Add", x, patches.positions)
    if norm := patches.norm:
        x = graph.op("LayerNormalization", x, norm.weight, norm.bias, epsilon=transformer.eps)
    return graph.finish(x, TensorProto.UINT8, causal=False)


def text_network(transformer: Transformer, exact: bool) -> Network:
    """A function from embedded tokens, (texts, tokens, width), to the last token's features."""
    return _Graph(transformer, exact).finish("x", TensorProto.FLOAT, causal=True)


def round_weights(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Each row as int8, and the step that converts it back.

    A CPU without VNNI adds each two neighbouring products in 16 bits. So the step also keeps the
    sum of those two weights within 128, and the sum of their products with bytes can't overflow.
    """
    pairs = weight[:, ::2] + weight[:, 1::2]
    steps = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1)).clip(1e-12) / 127
    return np.rint(weight / steps[:, None]).astype(np.int8), steps


class _Graph:
    """Collects nodes and weights. A method returns the name of the value that it adds."""

    def __init__(self, transformer: Transformer, exact: bool) -> None:
        self.transformer, self.exact = transformer, exact
        self.width = transformer.head.weight.shape[1]
        self.model = helper.make_model(
            helper.make_graph([], "encoder", [], []),
            opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)],
            ir_version=9,
        )

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        domain, nodes = "com.microsoft" if kind in RUNTIME_OPS else "", self.model.graph.node
        name = f"{kind}_{len(nodes)}"
        nodes.append(helper.make_node(kind, names, [name], name, domain=domain, **attributes))
        return name

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, np.array(shape))

    def in_float32(self, x: str, layer: Linear) -> str:
        return self.op("Add", self.op("MatMul", x, layer.weight.T), layer.bias)

    def finish(self, x: str, input_type: int, causal: bool) -> Network:
        """Run the blocks on `x`, and read the last token if `causal`, or else the first."""
        for number, block in enumerate(self.transformer.blocks, 1):
            x = self._block(x, block, causal, last=number == self.transformer.depth)
        x = self.reshape(self.in_float32(*self._normalised(x, self.transformer.head)), 0, -1)
        self.model.graph.input.append(helper.make_tensor_value_info("x", input_type, None))
        self.model.graph.output.append(helper.make_tensor_value_info(x, TensorProto.FLOAT, None))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Each core takes a batch of its own.
        session = onnxruntime.InferenceSession(
            self.model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["BiasGeluFusion"],  # The fused kernel is slower than the two.
        )
        return lambda batch: session.run(None, {"x": batch})[0]

    def _block(self, x: str, block: Block, causal: bool, last: bool) -> str:
        normalised, qkv = self._normalised(x, block.qkv)
        asking = of_all = self._layers_of(normalised)
        if last:  # Only one token is read at the end, so no other is updated.
            token = np.array([-1 if causal else 0])
            x, normalised = (self.op("Gather", both, token, axis=1) for both in (x, normalised))
            asking = self._layers_of(normalised)
        query, key, value = qkv.thirds()
        attended = self.op(
            "MultiHeadAttention",
            *(asking(query), of_all(key), of_all(value)),
            num_heads=self.width // HEAD_WIDTH,
            unidirectional=int(causal and not last),
        )
        x = self.op("Add", x, self._layers_of(attended)(block.out))
        normalised, up = self._normalised(x, block.up)
        hidden = self._layers_of(normalised)(up)
        hidden = self.op("QuickGelu" if self.transformer.quick_gelu else "Gelu", hidden)
        return self.op("Add", x, self._layers_of(hidden)(block.down))

    def _normalised(self, x: str, layer: Linear) -> tuple[str, Linear]:
        """The layer norm of `x`, and the `layer` that follows it.

        Half of each channel's scale moves from the layer to the norm, which evens out both.
        """
        scale = np.sqrt(np.linalg.norm(layer.weight, axis=0)).clip(1e-6)
        normalised = self.op("LayerNormalization", x, scale, epsilon=self.transformer.eps)
        return normalised, Linear(layer.weight / scale, layer.bias)

    def _layers_of(self, x: str) -> Callable[[Linear], str]:
        """Round `x` once, and return a function that applies a layer to it."""
        if self.exact:
            return partial(self.in_float32, x)
        rotated = self.op("MatMul", self.reshape(x, -1, MIXED), _hadamard())
        x = self.op("Reshape", rotated, shape := self.op("Shape", x))
        highest, lowest = (self.op(kind, x, np.array([-1])) for kind in ("ReduceMax", "ReduceMin"))
        widest = self.op("Max", highest, self.op("Neg", lowest), np.array(1e-12, np.float32))
        token_steps, zero = self.op("Div", widest, np.array(127, np.float32)), np.array(128, "u1")
        tokens, steps_in_a_row = self.op("Flatten", x, axis=-1), self.reshape(token_steps, -1)
        zeros = self.op("Expand", zero, self.op("Shape", steps_in_a_row))
        rounded = self.op("QuantizeLinear", tokens, steps_in_a_row, zeros, axis=0)
        rounded = self.op("Reshape", rounded, shape)

        def apply(layer: Linear) -> str:
            weight = (layer.weight.reshape(-1, MIXED) @ _hadamard()).reshape(layer.weight.shape)
            levels, steps = round_weights(weight)
            y = self.op("MatMulIntegerToFloat", rounded, levels.T, np.ones((), "f4"), steps, zero)
            return self.op("Add", self.op("Mul", y, token_steps), layer.bias)

        return apply

    def _constant(self, value: NDArray[Any]) -> str:
        weights = self.model.graph.initializer
        weights.append(numpy_helper.from_array(value, name := f"weight_{len(weights)}"))
        return name


@cache
def _hadamard() -> Floats:
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < MIXED:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return np.asarray(matrix / MIXED**0.5, np.float32)
