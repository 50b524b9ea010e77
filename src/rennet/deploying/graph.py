"""A cell as one ONNX graph, from pixels to calibrated probabilities and `unknown`."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from rennet.base.errors import RennetError, first_line
from rennet.deploying.resizing import OPSET, resizing_graph
from rennet.encoders.families import Tower
from rennet.encoders.torch_engine import find_encoder
from rennet.numerics.logistic import Linear
from rennet.training.heads import logits_and_features
from rennet.training.inference import stored_encoders, stored_head
from rennet.training.serving import Served
from rennet.training.stored_network import stored_network

OUTPUTS = ("probabilities", "unknown", "unknown_score")
# One protobuf message holds 2 GiB. Larger weights go into a second file.
MOST_IN_ONE_FILE = 2 * 10**9


class Whole(nn.Module):
    """What `Served.answer` computes, from a view for each tower.

    With no `head`, the first tower is a fine-tuned network, and any others only tell `unknown`.
    """

    def __init__(self, served: Served, towers: Sequence[Tower], head: Linear | None) -> None:
        super().__init__()
        self.served, self.head = served, head
        self.towers = nn.ModuleList(tower.network for tower in towers)
        self.inputs = [tower.inputs for tower in towers]

    def forward(self, *views: Tensor) -> tuple[Tensor, ...]:
        images = [
            (view / 255 - torch.tensor(how.mean).view(3, 1, 1))
            / torch.tensor(how.std).view(3, 1, 1)
            for view, how in zip(views, self.inputs, strict=True)
        ]
        pairs = list(zip(self.towers, images, strict=True))
        frozen = [normalize(tower(x)) for tower, x in pairs[0 if self.head else 1 :]]
        if head := self.head:
            features = torch.cat(frozen, dim=1)
            standard = (features - torch.tensor(head.mean)) / torch.tensor(head.scale)
            logits = standard @ torch.tensor(head.weight.T) + torch.tensor(head.bias)
        else:
            logits, own = logits_and_features(*pairs[0])
            features = torch.cat(frozen, dim=1) if frozen else own

        confidence, class_map = self.served.confidence, self.served.class_map
        probs = (logits / (confidence.temperature if confidence else 1)).softmax(dim=1)
        if class_map:
            probs = probs @ nn.functional.one_hot(torch.tensor(class_map.canonical_of)).float()
        if not (confidence := (self.served.probe or self.served).confidence):
            return (probs,)
        x, damping = normalize(features), torch.tensor(confidence.centres.damping)
        cosines = normalize(x - x @ damping.T @ damping) @ torch.tensor(
            confidence.centres.centres.T
        )
        distance = 1 - cosines.amax(dim=1)
        return probs, distance > confidence.threshold, distance


def build_graph(served: Served) -> onnx.ModelProto:
    """The whole model. Its inputs are `image`, `image_2` and so on: one for each network.

    They are apart because training decoded a large JPEG at another scale for each. The metadata's
    `at_least` gives those scales, so that predict.py can do the same.
    """
    folder, description = served.folder, served.description
    if "encoder" in description:
        towers, head = _encoders(served), stored_head(folder, description)
    else:
        network, inputs = stored_network(folder, description)
        towers, head = [Tower(network, inputs, inputs.resized)], None
        towers += _encoders(served.probe) if served.probe else []
    model = _trace(Whole(served, towers, head).eval())

    graph, names = model.graph, ["image", *(f"image_{n + 2}" for n in range(len(towers) - 1))]
    before = [
        resizing_graph(tower.inputs, tower.in_one_step, name, view.name)
        for tower, name, view in zip(towers, names, graph.input, strict=True)
    ]
    del graph.input[:]
    for position, node in enumerate(node for part in before for node in part.node):
        graph.node.insert(position, node)
    for part in before:
        graph.input.extend(part.input)
        graph.initializer.extend(part.initializer)
    # Tracing loses the number of classes.
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(served.classes)
    at_least = {name: tower.at_least for name, tower in zip(names, towers, strict=True)}
    about = {"cell": folder.name, "classes": json.dumps(served.classes)}
    onnx.helper.set_model_props(model, about | {"at_least": json.dumps(at_least)})
    return model


def save_graph(model: onnx.ModelProto, path: Path) -> None:
    size = sum(len(weights.raw_data) for weights in model.graph.initializer)
    second = path.with_name(f"{path.name}.data")
    second.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=size > MOST_IN_ONE_FILE, location=second.name)


def _encoders(served: Served) -> list[Tower]:
    encoders = stored_encoders(served.folder, served.description, served.moved_to)
    return [find_encoder(name, weights).load_tower() for name, weights in encoders]


def _trace(whole: Whole) -> onnx.ModelProto:
    """Export with TorchScript, which took 0.9 s for DINOv2-S where torch.export took 8.2 s."""
    views = {f"view_{n}": torch.zeros(1, 3, i.size, i.size) for n, i in enumerate(whole.inputs)}
    outputs = OUTPUTS if whole.served.confidence else OUTPUTS[:1]
    with TemporaryDirectory() as scratch, warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # The trial shows whether the trace is right.
        path = Path(scratch, "traced.onnx")
        try:
            torch.onnx.export(
                whole,
                tuple(views.values()),
                str(path),
                input_names=list(views),
                output_names=list(outputs),
                dynamic_axes={name: {0: "images"} for name in (*views, *outputs)},
                opset_version=OPSET,
                dynamo=False,
            )
        except RuntimeError as error:
            raise RennetError(
                f"{whole.served.folder.name} can't be exported to ONNX: {first_line(error)}",
                "Choose another model with --cell, or train another backbone.",
            ) from None
        return onnx.load(path)
