"""Times embedding, fine-tuning and the probe against plain loops. Imports are not timed."""

import numpy as np
import timm

import rennet
from comparing import report, some_images
from plain import plain_embedding, plain_finetuning, plain_probe
from rennet.config import Embed, Probe, Train
from rennet.encoders.device import best_device
from rennet.encoders.families.clip import weights_file
from rennet.project.checked_files import LocalFile
from rennet.split.arms import Task
from rennet.training.finetune import fine_tune
from rennet.training.probe import tune_probe
from timing import clocked, timed


def embedding(folder):
    time_embedding(some_images(folder, 2048))


def time_embedding(paths, weights="openai"):
    """Each side also loads its model, from weights that are already downloaded."""
    weights_file(Embed(pretrained=weights))
    features, ours = timed(lambda: rennet.embed(paths, pretrained=weights))
    expected, theirs = clocked(plain_embedding, paths, weights)
    cosines = (features * expected.numpy()).sum(axis=1)
    check = f"mean cosine {cosines.mean():.4f}, least {cosines.min():.4f}"
    report(f"embed {len(paths):,} files, {best_device()}", ours, {"open_clip": theirs}, check)


def finetuning(folder, train=320, test=160):
    """Uses only five classes, since a run this short could not learn many."""
    five = sorted(one.name for one in folder.iterdir() if len(list(one.glob("*"))) > 200)[:5]
    paths = [path for path in some_images(folder) if path.parent.name in five]
    time_finetuning(paths[: train + test], train)


def time_finetuning(paths, train, **changes):
    """Train on the first `train` paths, and test on the others."""
    targets = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    rows = {"train": np.arange(train), "val": np.array([0]), "test": np.arange(train, len(paths))}
    backbone = "convnext_tiny.fb_in1k"
    params = Train(**{"epochs": 2, "batch_size": 32, "learning_rate": 2e-4} | changes)
    timm.create_model(backbone, params.pretrained)
    files = [LocalFile.at(path) for path in paths]
    plain = paths[:train], targets, paths[train:], backbone, params
    logits, theirs = clocked(plain_finetuning, *plain)  # First, since Rennet tunes the allocator.
    model, ours = timed(fine_tune, files, targets, rows, len(set(targets)), backbone, 0, params)
    top1 = [np.mean(one.argmax(axis=1) == targets[train:]) for one in (model.test_probs, logits)]
    check = "top-1 {:.1%} against {:.1%}".format(*top1)
    work = f"fine-tune ConvNeXt-Tiny, {params.epochs} × {train:,} images"
    report(work, ours, {"PyTorch": theirs}, check)


def probing(_, train=25_000, width=768, classes=998):
    """Synthetic features, with a spectrum that falls as CLIP's does and classes of uneven size."""
    rng, held = np.random.default_rng(0), 5_000
    spectrum, sizes = np.arange(1, width + 1) ** -0.5, 1 / np.arange(200, classes + 200)
    targets = rng.choice(classes, train + 2 * held, p=sizes / sizes.sum())
    centres = 0.35 * rng.normal(size=(classes, width)) * np.minimum(1, 8 * spectrum)
    along = (centres[targets] + rng.normal(size=(len(targets), width))) * spectrum
    features = (along @ np.linalg.qr(rng.normal(size=(width, width)))[0]).astype(np.float32)
    parts = np.split(np.arange(len(targets)), [train, train + held])
    rows, test = dict(zip(("train", "val"), parts, strict=False)), parts[2]
    task = Task(classes=list(range(classes)), targets=targets, rows=rows)
    (model, _), ours = timed(tune_probe, features, [width], task, Probe(blend=False))
    plain, theirs = clocked(plain_probe, features, targets, rows["train"], rows["val"])
    top1 = np.mean(model.probs(features[test]).argmax(axis=1) == targets[test])
    check = f"top-1 {top1:.1%} against {plain.score(features[test], targets[test]):.1%}"
    report(f"probe, {train:,} × {width}, {classes} classes", ours, {"scikit-learn": theirs}, check)
