"""Devices that the test machine lacks. Only torch's answers about them are made up."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from helpers import tinted_files, write_files
from rennet.config import Train
from rennet.encoders import device
from rennet.encoders.device import Device, best_device
from rennet.encoders.encoder import frozen_encoder, frozen_features
from rennet.project.checked_files import LocalFile
from rennet.training.finetune import fine_tune

MPS, CUDA = (Device(torch.device(kind), torch.float32, kind) for kind in ("mps", "cuda"))
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def listed_gpu(monkeypatch):
    """torch lists a GPU, whose tensors lie on the CPU."""
    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "GTX 1080")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    device._cuda_works.cache_clear()
    yield
    device._cuda_works.cache_clear()


@pytest.mark.parametrize(
    ("failing", "said"),
    [
        ("torch.ones", NO_KERNEL),
        ("torch.nn.functional.conv2d", "cuDNN version 91100 is not compatible with SM < 7.5"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_left_for_the_cpu_with_one_note(
    listed_gpu, monkeypatch, capsys, failing, said
):
    monkeypatch.setattr(failing, Mock(side_effect=torch.AcceleratorError(said)))
    assert best_device().where.type == best_device().where.type == "cpu"
    assert capsys.readouterr().err.count(f"models run on the CPU: {said}") == 1


@pytest.mark.parametrize("full", [False, True])
def test_a_gpu_that_works_is_used_even_if_it_is_full_for_now(listed_gpu, monkeypatch, full):
    if full:
        monkeypatch.setattr(torch, "ones", Mock(side_effect=torch.OutOfMemoryError()))
    assert best_device() == Device(torch.device("cuda"), torch.float16, "GTX 1080")


@pytest.mark.parametrize(("chosen", "fast"), [(MPS, False), (CUDA, True)])
def test_mps_gets_neither_channels_last_nor_copies_that_do_not_block(chosen, fast):
    chosen.send(tensor := Mock())
    tensor.to.assert_called_once_with(chosen.where, non_blocking=fast)
    assert chosen.as_images(torch.zeros(2, 4, 4, 3)).is_contiguous() != fast


def test_networks_and_batches_keep_to_the_devices_layout(tmp_path, monkeypatch, empty_cache):
    monkeypatch.setattr(Device, "layout", MPS.layout)
    pictures = [
        LocalFile.at(one) for one in sorted(write_files(tmp_path, tinted_files(2)).glob("*/*"))
    ]
    plain = []

    def watch(layer, inputs):
        if isinstance(layer, torch.nn.Conv2d):
            plain.append(inputs[0].is_contiguous() and layer.weight.is_contiguous())

    rows = dict.fromkeys(["train", "val", "test"], np.arange(6))
    with torch.nn.modules.module.register_module_forward_pre_hook(watch):
        params = Train(image_size=32, epochs=1)
        fine_tune(pictures, np.arange(6) // 2, rows, 3, "resnet18.a1_in1k", 0, params)
        frozen_features(frozen_encoder("resnet18.a1_in1k", 32), {one.md5: one for one in pictures})
    assert plain and all(plain)


@pytest.mark.parametrize(("cores", "gigabytes", "loaders"), [(8, 8, 4), (4, 64, 3), (96, 512, 16)])
def test_loaders_fit_the_cores_and_the_memory(monkeypatch, cores, gigabytes, loaders):
    monkeypatch.setattr(device, "core_count", lambda: cores)
    monkeypatch.setattr(device.psutil, "virtual_memory", lambda: Mock(total=gigabytes * 2**30))
    assert MPS.loaders == loaders
