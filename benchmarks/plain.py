"""The plain loops that people write, as baselines."""

import open_clip
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.utils.data import DataLoader


class Plain(torch.utils.data.Dataset):
    def __init__(self, paths, prepare):
        self.paths, self.prepare = paths, prepare

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, row):
        return self.prepare(Image.open(self.paths[row]).convert("RGB")), row


def plain_embedding(paths):
    model, _, prepare = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    loader = DataLoader(Plain(paths, prepare), batch_size=64, num_workers=2)
    with torch.no_grad():
        return torch.cat([model.eval().encode_image(x, normalize=True) for x, _ in loader])


def plain_probe(features, targets, train, val, cs=(0.001, 0.01, 0.1, 1, 10)):
    models = (make_pipeline(StandardScaler(), LogisticRegression(C=c)) for c in cs)
    fitted = (model.fit(features[train], targets[train]) for model in models)
    return max(fitted, key=lambda model: model.score(features[val], targets[val]))
