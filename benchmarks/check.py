"""Time `rennet check` beside its peers: `python benchmarks/check.py FOLDER [IMAGES]`.

FOLDER has a subfolder per label. Both sides get the same readable files, all cores, an empty cache
and a new process. The peers are cleanvision, a plain loop for each of Rennet's encoders, and
cleanlab's Datalab on those features. They look for no edited copies, scenes or shortcuts.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path


def plain_backbone(paths, name, side):
    import timm
    import torch
    from torch.utils.data import DataLoader

    from plain import DEVICE, LOADING, Plain

    sized = {"img_size": side} if name.startswith("vit") else {}
    network = timm.create_model(name, pretrained=True, num_classes=0, **sized).to(DEVICE).eval()
    config = timm.data.resolve_model_data_config(network) | {"input_size": (3, side, side)}
    loader = DataLoader(Plain(paths, timm.data.create_transform(**config)), 64, **LOADING)
    with torch.no_grad():
        features = torch.cat([network(images.to(DEVICE)).cpu() for images, _ in loader])
    return torch.nn.functional.normalize(features)


def peers(folder, side, *backbones):
    """Print the paths that the peers would drop, as the last line."""
    import numpy as np
    from cleanlab import Datalab
    from cleanvision import Imagelab
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    from plain import plain_embedding

    paths = sorted(Path(folder).glob("*/*"))
    images = Imagelab(filepaths=list(map(str, paths)))
    images.find_issues()
    encoded = [plain_embedding(paths), *(plain_backbone(paths, n, int(side)) for n in backbones)]
    features = np.hstack([rows.numpy() for rows in encoded])
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    probs = cross_val_predict(LogisticRegression(C=10), features, labels, method="predict_proba")
    lab = Datalab({"label": labels}, label_name="label")
    lab.find_issues(features=features, pred_probs=probs, issue_types={"label": {}, "outlier": {}})
    bad = lab.get_issues()[["is_label_issue", "is_outlier_issue"]].any(axis=1)
    found = {str(path) for path, is_bad in zip(paths, bad, strict=True) if is_bad}
    for kind in ("exact_duplicates", "near_duplicates"):
        found |= {path for copies in images.info[kind]["sets"] for path in copies[1:]}
    print(json.dumps([Path(path).relative_to(folder).as_posix() for path in found]))


def compare(folder, count):
    import polars as pl

    from comparing import command, report, some_images
    from rennet.config import Cleanse
    from timing import timed

    params = Cleanse()
    backbones = [name for name in params.probes if name != "embed"]
    with tempfile.TemporaryDirectory() as scratch:
        archive, out = Path(scratch, "archive"), Path(scratch, "check.csv")
        for path in some_images(folder, count):
            (archive / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, archive / path.parent.name / path.name)
        _, ours = timed(command, "rennet", "check", archive, "--out", out)
        script = sys.executable, __file__, "--peers", archive, params.image_size, *backbones
        printed, theirs = timed(command, *script)
        table = pl.read_csv(out)
    dropped = set(table.filter(~pl.col("keep"))["path"])
    flagged = set(json.loads(printed.splitlines()[-1]))
    agreement = (
        f"drops {len(dropped):,} against {len(flagged):,}; {len(dropped & flagged):,} by both"
    )
    print("| work | Rennet | peers | speed-up | agreement |\n|---|---|---|---|---|")
    work = f"`rennet check`, {len(table):,} images"
    report(work, ours, {"cleanvision, plain loops and cleanlab": theirs}, agreement)


if __name__ == "__main__":
    if sys.argv[1] == "--peers":
        peers(*sys.argv[2:])
    else:
        compare(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
