from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from helpers import encode
from rennet.deploying.resizing import OPSET, resizing_graph
from rennet.encoders.views import Inputs, plain_view
from rennet.images.helper_tasks import square

SIZES = [(97, 64), (64, 201), (40, 40), (32, 32), (9, 14), (20, 150), (150, 40), (33, 32), (1, 1)]
GREY = (0.2, 0.4, 0.6)


def in_graph(inputs, images, in_one_step=False):
    graph, opset = (
        resizing_graph(inputs, in_one_step, "in", "out"),
        onnx.helper.make_opsetid("", OPSET),
    )
    model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"in": images})[0].transpose(0, 2, 3, 1)


def assert_views_match(inputs, expected_of, in_one_step=False):
    for size in SIZES:
        images = np.random.default_rng(0).integers(0, 256, (2, *size, 3), np.uint8)
        expected = [expected_of(encode(Image.fromarray(image), "PNG")) for image in images]
        errors = np.abs(in_graph(inputs, images, in_one_step) - expected)
        # Pillow's fixed-point weights round an exact half either way.
        assert errors.max() <= 2 and errors.mean() < 0.05, size


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize(("how", "share"), [("bicubic", 0.875), ("bilinear", 1), ("bicubic", 1.15)])
def test_the_graph_gives_a_backbones_view_of_noise_of_any_size(mode, how, share):
    inputs = Inputs(32, share, how, GREY, GREY, mode)
    assert_views_match(
        inputs,
        lambda data: np.asarray(plain_view(SimpleNamespace(read_bytes=lambda: data), inputs)),
    )


@pytest.mark.parametrize("mode", ["center", "squash"])
def test_the_graph_gives_clips_view(mode):
    def clips_view(data):
        pixels = square(data, 96, 32, mode == "squash", "bicubic")
        return np.frombuffer(pixels, np.uint8).reshape(32, 32, 3)

    assert_views_match(Inputs(32, 1, "bicubic", GREY, GREY, mode), clips_view, in_one_step=True)


def test_a_thin_strip_is_cut_before_it_is_enlarged():
    strip = np.zeros((1, 1, 250_000, 3), np.uint8)  # Resized whole, it would take 150 GB.
    strip[:, :, 124_000:126_000] = 200
    assert (in_graph(Inputs(224, 1, "bicubic", GREY, GREY), strip) == 200).all()
