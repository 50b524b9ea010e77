import sys

import rennet
from helpers import encode, picture, run


def test_work_that_needs_no_model_never_imports_torch(tmp_path):
    (tmp_path / "images").mkdir()
    script = """
import sys, rennet, rennet.cli
stages = "survey ingest fingerprint filter group canonicalize split audit evaluate headline"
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
