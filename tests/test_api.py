import sys

from PIL import PngImagePlugin

import rennet
from helpers import encode, picture, run, write_files


def test_work_that_needs_no_model_never_imports_torch(tmp_path):
    (tmp_path / "images").mkdir()
    script = """
import sys, rennet, rennet.cli
stages = "survey ingest fingerprint filter group canonicalize split audit evaluate headline"
stages += " embed_more off_topic cleanse probe baselines cross_validate truth mistakes"
for stage in stages.split():
    __import__("rennet.stages." + stage)
rennet.init("project", "images")
rennet.decompose([[0.5, 0.5]], [0], {0: "a", 1: "a"}, draws=1)
rennet.canonicalize(["a"])
print(rennet.group_hashes([1, 1], [2, 2]).tolist(), "torch" in sys.modules)
"""
    assert run(tmp_path, sys.executable, "-c", script).endswith("[0, 0] False\n")


def test_embed_works_in_a_script_with_no_main_guard(tmp_path):
    for i in range(2):
        (tmp_path / f"{i}.jpg").write_bytes(encode(picture(i)))
    (tmp_path / "script.py").write_text(
        "import multiprocessing, rennet\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print(rennet.embed(['0.jpg', '1.jpg', '0.jpg']).shape)\n"
    )
    assert run(tmp_path, sys.executable, "script.py").endswith("(3, 512)\n")


def test_embed_of_nothing_is_an_empty_matrix():
    assert rennet.embed([]).shape == (0, 512)


CALLERS_STATE = """
import gc, os, signal, sys, warnings, zipfile
# Some of these add warning filters for themselves when they are imported.
import cv2, imagehash, numba, open_clip, pillow_heif, ruamel.yaml, scipy.stats, sklearn, torch
from PIL import Image, ImageFile, PngImagePlugin

def settings(module):
    plain = int | float | str | None
    return {k: v for k, v in vars(module).items() if k.isupper() and isinstance(v, plain)}

def state():
    return {
        "Pillow": [settings(module) for module in (Image, ImageFile, PngImagePlugin)],
        "plugins": [dict(Image.OPEN), dict(Image.SAVE), dict(Image.EXTENSION)],
        "HEIF": settings(pillow_heif.options),
        "warnings": list(warnings.filters),
        "zipfile": dict(vars(zipfile)),
        "threads": [torch.get_num_threads(), cv2.getNumThreads()],
        "torch": [torch.is_grad_enabled(), torch.get_default_dtype()],
        "Python": [gc.get_threshold(), signal.getsignal(signal.SIGINT), os.getcwd()],
    }

Image.init()
Image.MAX_IMAGE_PIXELS = 1_000_000
before = state()
import rennet
print(rennet.find_duplicates("images")["status"].to_list(), rennet.embed(["images/1.png"]).shape)
print("Changed:", [name for name, now in state().items() if now != before[name]])
"""


def test_importing_and_calling_rennet_changes_none_of_the_callers_settings(tmp_path, empty_cache):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "edited " * 300_000, zip=True)
    files = {
        "1.png": encode(picture(1), "PNG", pnginfo=notes),
        "2.tif": encode(picture(1, (1920, 1280)), "TIFF"),
    }
    write_files(tmp_path / "images", files)
    output = run(tmp_path, sys.executable, "-c", CALLERS_STATE)
    assert output.endswith("['ok', 'ok'] (1, 512)\nChanged: []\n")
