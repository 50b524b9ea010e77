"""Baselines: embedding, fine-tuning and a probe, as one would usually write them."""

import os

import open_clip
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.utils.data import DataLoader
from torchvision import transforms

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LOADING = {"num_workers": min(os.cpu_count(), 16), "pin_memory": DEVICE == "cuda"}


class Plain(torch.utils.data.Dataset):
    def __init__(self, paths, prepare):
        self.paths, self.prepare = paths, prepare

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, row):
        return self.prepare(Image.open(self.paths[row]).convert("RGB")), row


def plain_embedding(paths, weights="openai"):
    model, _, prepare = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", weights)
    loader, model = DataLoader(Plain(paths, prepare), 64, **LOADING), model.to(DEVICE).eval()
    with torch.no_grad():
        return torch.cat([model.encode_image(x.to(DEVICE), True) for x, _ in loader]).cpu()


def plain_finetuning(train, targets, test, backbone, params):
    """The logits of the `test` paths."""
    torch.manual_seed(0)
    network = timm.create_model(backbone, params.pretrained, num_classes=targets.max() + 1)
    plain = timm.data.create_transform(**timm.data.resolve_model_data_config(network.to(DEVICE)))
    augment = [
        transforms.RandomResizedCrop(224, (params.min_crop_area, 1)),
        transforms.RandomHorizontalFlip(),
        transforms.RandAugment(),
        *plain.transforms[-2:],
    ]
    data = Plain(train, transforms.Compose(augment))
    loader = DataLoader(data, params.batch_size, shuffle=True, **LOADING)
    optimizer = torch.optim.AdamW(network.parameters(), params.learning_rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, params.epochs * len(loader))
    for images, row in (batch for _ in range(params.epochs) for batch in loader):
        logits, labels = network(images.to(DEVICE)), torch.as_tensor(targets)[row].to(DEVICE)
        loss = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        held_out = DataLoader(Plain(test, plain), params.batch_size, **LOADING)
        return torch.cat([network.eval()(x.to(DEVICE)) for x, _ in held_out]).cpu().numpy()


def plain_probe(features, targets, train, val, cs=(0.001, 0.01, 0.1, 1, 10)):
    models = (make_pipeline(StandardScaler(), LogisticRegression(C=c)) for c in cs)
    fitted = (model.fit(features[train], targets[train]) for model in models)
    return max(fitted, key=lambda model: model.score(features[val], targets[val]))
