import copy

import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

from rennet.config import Train
from rennet.encoders.device import Device
from rennet.training.depthwise import speed_up_depthwise
from rennet.training.trainer import Trainer

CPU = Device(torch.device("cpu"), torch.float32, "CPU")
PAPER = {"fit_head_first": False, "layer_decay": 1}


def cramped(network, room):
    def check(_, inputs):
        if len(inputs[0]) > room:
            torch.empty(2**60, dtype=torch.uint8)

    network = copy.deepcopy(network)
    network.register_forward_pre_hook(check)
    return network


@pytest.mark.parametrize("weights", [None, np.array([0.2, 1, 5], np.float32)])
def test_a_batch_that_does_not_fit_gives_the_steps_of_a_plain_loop(weights):
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(5, 8), nn.GELU(), nn.Linear(8, 3))
    batches = [(torch.randint(3, (size,)), torch.randn(size, 5)) for size in (23, 22, 23)]
    trainer = Trainer(cramped(plain, 6), Train(learning_rate=0.1, **PAPER), weights, 3, CPU)
    loss = trainer.train(iter(batches))

    optimizer = torch.optim.AdamW(plain.parameters(), 0.1, weight_decay=0.05)
    schedule, losses = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 3), []
    weight = None if weights is None else torch.from_numpy(weights)
    for answers, inputs in batches:
        optimizer.zero_grad()
        losses.append(nn.CrossEntropyLoss(weight, label_smoothing=0.1)(plain(inputs), answers))
        losses[-1].backward()
        optimizer.step()
        schedule.step()
    assert trainer.parts["train"] == 4 and loss == pytest.approx(torch.stack(losses).mean().item())
    expected = plain(inputs).softmax(dim=1).detach().numpy()
    assert trainer.predict(iter([inputs]))[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("library", [timm.create_model, torchvision.models.get_model])
@pytest.mark.parametrize("pretrained", [True, False])
def test_early_layers_learn_more_slowly_if_they_are_pretrained(library, pretrained):
    """Adam's first step moves each weight by its learning rate."""
    torch.manual_seed(0)
    network = library("resnet18", num_classes=3)
    for name, weight in network.named_parameters():
        if name.endswith("bn2.weight"):  # timm starts these at 0, which stops the gradients.
            nn.init.ones_(weight)
    before = copy.deepcopy(network.state_dict())
    params = Train(learning_rate=0.01, layer_decay=0.5, weight_decay=0, pretrained=pretrained)
    trainer = Trainer(network, params, None, 1, CPU)
    trainer.train(iter([(torch.arange(4) % 3, torch.randn(4, 3, 32, 32))]))
    moved = [(one - before[name]).abs().max().item() for name, one in network.named_parameters()]
    halvings = np.log2(0.01 / np.array(moved))
    assert halvings == pytest.approx(halvings.round(), abs=0.02) and round(halvings[-1]) == 0
    assert np.all(np.diff(halvings.round()) <= 0) and (halvings[0] > 3) == pretrained


def test_it_gives_up_when_even_two_images_do_not_fit():
    trainer = Trainer(cramped(nn.Linear(5, 3), 1), Train(), None, 1, CPU)
    with pytest.raises(RuntimeError, match="can't allocate memory"):
        trainer.train(iter([(torch.zeros(9, dtype=torch.int64), torch.zeros(9, 5))]))


@pytest.mark.parametrize(("side", "bias", "size"), [(7, True, (9, 12)), (5, False, (2, 1))])
def test_the_faster_depthwise_layer_has_torchs_gradients(side, bias, size):
    torch.manual_seed(0)
    plain = nn.Conv2d(6, 6, side, padding=side // 2, groups=6, bias=bias)
    speed_up_depthwise(fast := copy.deepcopy(plain))
    x = torch.randn(3, 6, *size, requires_grad=True)
    assert "Depthwise" in fast(x).grad_fn.name()
    ours, theirs = (
        torch.autograd.grad(layer(x).sin().sum(), [x, *layer.parameters()])
        for layer in (fast, plain)
    )
    torch.testing.assert_close(ours, theirs)
