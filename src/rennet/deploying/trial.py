"""Running an export's own predict.py on the project's images, beside `rennet predict`."""

import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats
from rennet.base.errors import RennetError
from rennet.base.progress import track
from rennet.deploying.predict import escaped
from rennet.images.reading import Source

LEAST_AGREEMENT = 0.99
# The trial takes the test images, up to the most. Other images bring a small one up to the least.
LEAST_IMAGES, MOST_IMAGES = 100, 300
# Rounding can also move a probability, or carry an image over the threshold of `unknown`. A fault
# in either would show on many more images than this allows.
TOLERANCE, LEAST_CLOSE = 0.02, 0.95


@dataclass(frozen=True)
class Trial:
    """The `answers` that predict.py printed: `label`, `probability` and `unknown`, in order."""

    answers: pl.DataFrame
    seconds_to_start: float
    seconds_per_image: float

    def gives(self, labels: Sequence[str]) -> Bools:
        """Whether each image got its label of these."""
        return (self.answers["label"] == pl.Series(map(escaped, labels))).to_numpy()

    def is_close(self, probs: Floats, unknown: Bools | None) -> Bools:
        """Whether each image got nearly this top probability, and the same `unknown`."""
        close: Bools = abs(self.answers["probability"].to_numpy() - probs) <= TOLERANCE
        return close if unknown is None else close & (self.answers["unknown"].to_numpy() == unknown)


def trial_images(arm: pl.DataFrame) -> pl.DataFrame:
    """The rows of the arm to try. MD5s put them in a random order, with the test images first."""
    ordered = arm.sort(pl.col("fate") != "test", "md5", "label")
    count = np.clip(len(arm.filter(fate="test")), LEAST_IMAGES, MOST_IMAGES)
    return ordered.unique("md5", keep="first", maintain_order=True).head(int(count))


def run_script(folder: Path, images: Sequence[Source]) -> Trial:
    """Run `folder`'s predict.py on copies of the `images`, in a process of its own."""
    with TemporaryDirectory() as scratch:
        (copies := Path(scratch, "images")).mkdir()
        for number, image in enumerate(images):
            (copies / f"{number:06}").write_bytes(image.read_bytes())
        command = [sys.executable, str(folder / "predict.py"), "--unknown", copies.name]
        rows, times = [], [time.perf_counter()]
        with (
            (log := Path(scratch, "errors")).open("wb") as errors,
            subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, stderr=errors) as script,
        ):
            for line in track(script.stdout or [], len(images), "Trying the exported model"):
                path, label, probability, unknown = line.decode().rstrip("\r\n").split("\t")
                rows.append((int(Path(path).name), label, float(probability), unknown == "true"))
                times.append(time.perf_counter())
        if not rows:
            said = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise RennetError(
                f"The exported model does not run, so nothing was written: {said}",
                "Upgrade onnxruntime, or choose another model with --cell.",
            )
    # An image that the script could not read disagrees.
    printed = pl.DataFrame(rows, ["number", "label", "probability", "unknown"], orient="row")
    asked = pl.DataFrame({"number": range(len(images))})
    answers = asked.join(printed, on="number", how="left", maintain_order="left")
    answers = answers.fill_null("").fill_null(-1.0).with_columns(pl.col("unknown").fill_null(False))
    return Trial(answers, times[1] - times[0], (times[-1] - times[1]) / max(len(rows) - 1, 1))


def require_agreement(same_label: Bools, close: Bools) -> None:
    for what, agrees, least in (
        ("label", same_label, LEAST_AGREEMENT),
        ("probability and `unknown`", close, LEAST_CLOSE),
    ):
        if agrees.mean() < least:
            raise RennetError(
                f"The exported model gives the {what} of `rennet predict` for only "
                f"{agrees.sum():,} of {len(agrees):,} images. That is below {least:.0%}, so "
                "nothing was written.",
                "Upgrade onnxruntime, or choose another model with --cell.",
            )
