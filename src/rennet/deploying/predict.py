"""Label images with the model in this folder: python predict.py IMAGE...

It prints each image's path, label and probability, separated by tabs. It needs
`pip install onnxruntime pillow numpy`, and for HEIC files also `pillow-heif`.
"""

import argparse
import csv
import io
import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it when it is imported.

import numpy as np
import onnxruntime
from PIL import Image, UnidentifiedImageError

# Only these are tried, so that no file can start another program, as an EPS file would.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM", "ICO")
# The transform that undoes each EXIF orientation.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# In a path or a label, these would break the output's columns or drive the terminal.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Model:
    """The exported model. `Model().predict(path)` gives (label, probability, unknown).

    `threads` is the number that work on one image, and 0 means one for each core.
    """

    def __init__(self, folder: Path = Path(__file__).parent, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(
            str(Path(folder, "model.onnx")), options, providers=["CPUExecutionProvider"]
        )
        self.outputs = [output.name for output in self.session.get_outputs()]
        self.at_least = json.loads(self.session.get_modelmeta().custom_metadata_map["at_least"])
        with Path(folder, "classes.csv").open(encoding="utf-8-sig", newline="") as file:
            # A label that a spreadsheet would run as a formula follows an apostrophe.
            self.classes = [
                re.sub(r"^'(?='*[=+\-@])", "", row["label"]) for row in csv.DictReader(file)
            ]

    def predict(self, path: "str | Path") -> "tuple[str, float, bool | None]":
        data = Path(path).read_bytes()
        inputs = {name: read_image(data, side)[None] for name, side in self.at_least.items()}
        outputs = self.session.run(None, inputs)
        answers = {name: outputs[number][0] for number, name in enumerate(self.outputs)}
        best = int(answers["probabilities"].argmax())
        unknown = bool(answers["unknown"]) if "unknown" in answers else None
        return self.classes[best], float(answers["probabilities"][best]), unknown


def read_image(data: bytes, at_least: int) -> Any:
    """Decode a file as in training: upright, on white, as uint8 RGB of (height, width, 3).

    A large JPEG is decoded at a reduced size that keeps `at_least` pixels on each side.
    """
    try:
        image = _load(data, at_least)
    except OSError:
        if not data.startswith(b"\xff\xd8"):
            raise
        # A JPEG may lack only its end marker. The decoder also reads a few bytes ahead.
        progressive = Image.open(io.BytesIO(data), formats=["JPEG"]).info.get("progressive")
        image = _load(data + (b"\xff\xd9" if progressive else bytes(10)), at_least)
    turn = None
    with suppress(Exception):  # Damaged EXIF raises every kind.
        turn = UPRIGHT.get(image.getexif().get(0x0112, 1))
    if image.mode.startswith(("I", "F")):
        image = _in_8_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    return np.asarray(image if turn is None else image.transpose(turn))


def _load(data: bytes, at_least: int) -> Image.Image:
    Image.init()
    image = Image.open(io.BytesIO(data), formats=[name for name in FORMATS if name in Image.OPEN])
    if getattr(image, "quantization", None):  # Only a lossy JPEG can be reduced.
        image.draft("RGB", (at_least, at_least))
    image.load()
    return image


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Scale a 16-bit or 32-bit grey image, which Pillow would clip to white."""
    levels = np.nan_to_num(np.asarray(image, dtype=np.float32))
    top = float(levels.max())
    usual = (65535.0,) if image.mode.startswith("I;16") else (1.0, 255.0, 65535.0)
    white = next((level for level in usual if top <= level), top)
    grey = np.rint(levels.clip(0) * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        grey[levels == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def files_in(paths: "list[str]") -> "list[str]":
    """The paths as they were typed, with each folder replaced by its files that are not hidden."""
    files = []
    for path in paths:
        if Path(path).is_dir():
            inside = (file.relative_to(path) for file in Path(path).rglob("*") if file.is_file())
            shown = (file for file in inside if not any(p.startswith(".") for p in file.parts))
            files += [str(path / file) for file in sorted(shown)]
        else:
            files.append(path)
    return files


def escaped(text: str) -> str:
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="Files or folders.")
    parser.add_argument(
        "--unknown",
        action="store_true",
        help="Add a fourth column: true if the image is like none of the classes.",
    )
    arguments = parser.parse_args()
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = 250_000_000  # Phones make photographs of 200 megapixels.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")

    files = files_in(arguments.images)
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    # An image on each core is faster than all cores on each image.
    at_once = cores if len(files) >= cores else 1
    model, failures = Model(threads=1 if at_once > 1 else 0), 0
    pool = ThreadPoolExecutor(at_once)
    try:
        for file, job in [(file, pool.submit(model.predict, file)) for file in files]:
            if error := job.exception():
                why = "it is not an image" if isinstance(error, UnidentifiedImageError) else error
                print(escaped(f"error: {file} can't be read: {why}"), file=sys.stderr)
                failures += 1
                continue
            label, probability, unknown = job.result()
            more = [json.dumps(unknown)] if arguments.unknown else []
            print(escaped(file), escaped(label), f"{probability:.4f}", *more, sep="\t", flush=True)
    except (BrokenPipeError, KeyboardInterrupt):
        return 1
    finally:
        pool.shutdown(cancel_futures=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
