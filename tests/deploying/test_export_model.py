import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import distribution

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from PIL import Image
from scipy import stats
from typer.testing import CliRunner

import rennet
from helpers import encode, ledger_of, picture, read_files, write_files
from rennet import RennetError
from rennet.cli import app
from rennet.deploying import graph
from rennet.deploying.licences import pretrained_parts
from rennet.deploying.predict import escaped, read_image
from rennet.images import reading
from scenery import photograph

FINE_TUNED, ZERO_SHOT = "resnet18.a1_in1k-raw-0", "zero_shot-single"


@pytest.fixture(scope="module")
def exported(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "my model"
    return folder, rennet.export_model(folder, project=small)


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """A Python that has the standard library, onnxruntime, Pillow and NumPy, and nothing else."""
    site = tmp_path_factory.mktemp("site")
    for package in map(distribution, ["onnxruntime", "pillow", "numpy"]):
        for top in {file.parts[0] for file in package.files} - {".."}:
            (site / top).symlink_to(package.locate_file(top))

    def python(*words, cwd=site):
        command, environment = [sys.executable, "-S", *map(str, words)], {"PYTHONPATH": str(site)}
        return subprocess.run(
            command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", check=False
        )

    found = "from importlib.util import find_spec as f; print(f('torch'), f('rennet'), f('onnx'))"
    assert python("-c", found).stdout == "None None None\n"
    return python


def awkward_files():
    photo, sideways = photograph(0), Image.Exif()
    sideways[0x0112] = 6
    cut_out = photo.convert("RGBA")
    cut_out.paste((0, 0, 0, 0), (0, 0, 100, 100))
    deep = Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257)
    return {
        "sideways.jpg": encode(photo, exif=sideways),
        "bad exif.jpg": encode(photo, exif=b"Exif\0\0II*\0\xff\xff\xff\xff"),
        "no end.jpg": encode(photo)[:-2],
        "progressive, no end.jpg": encode(photo, progressive=True)[:-2],
        "large.jpg": encode(photo.resize((900, 1300))),
        "large.png": encode(photo.resize((700, 400)), "PNG"),
        "cmyk.jpg": encode(photo.convert("CMYK")),
        "cut out.png": encode(cut_out, "PNG"),
        "deep.png": encode(deep, "PNG"),
        "palette": encode(photo, "GIF"),
        "tab\tチーズ.jpg": encode(picture(1), "WEBP"),
    }


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_the_script_decodes_every_kind_of_file_as_rennet_does():
    for name, data in awkward_files().items():
        assert np.array_equal(read_image(data, 96), reading.read_image(data, 96).image), name


def assert_same_answers(printed, expected):
    rows = [line.split("\t") for line in printed.splitlines()]
    assert [row[:2] for row in rows] == [
        [escaped(path), label] for path, label in expected["path", "label"].rows()
    ]
    assert [float(row[2]) for row in rows] == pytest.approx(expected["probability"], abs=0.01)
    assert [json.loads(row[3]) for row in rows] == expected["unknown"].to_list()


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_the_script_answers_as_predict_with_neither_rennet_nor_torch(
    small, exported, bare_python, tmp_path
):
    paths = [write_files(tmp_path / "new", awkward_files()), small / "images/=1+1"]
    done = bare_python(exported[0] / "predict.py", "--unknown", *paths)
    expected = rennet.predict(paths, top=1, project=small)
    assert_same_answers(done.stdout, expected)
    assert done.returncode == 0 and "=1+1" in expected["label"]
    assert expected["unknown"][:10].all() and expected["unknown"][11:].mean() < 0.2


def test_the_script_prints_three_columns_and_goes_on_after_a_bad_file(
    exported, bare_python, tmp_path
):
    photo = encode(photograph(0))
    write_files(tmp_path, {"page.jpg": b"<html>", "half.jpg": photo[:3000], "a.jpg": photo})
    names = ["page.jpg", "half.jpg", "none.jpg", "./a.jpg"]
    done = bare_python(exported[0] / "predict.py", *names, cwd=tmp_path)
    assert re.fullmatch(r"\./a\.jpg\t[^\t]+\t[01]\.\d{4}\n", done.stdout) and done.returncode == 1
    assert re.findall(r"^error: (\S+) can't be read", done.stderr, re.M) == names[:3]
    assert len(done.stderr.splitlines()) == 3


def test_the_graph_alone_takes_a_batch_of_any_size(small, exported, tmp_path):
    onnx.checker.check_model(exported[0] / "model.onnx")
    images = [picture(seed, (71, 50), (0.3, 1, 0.3)) for seed in range(3)]
    write_files(tmp_path, {f"{n}.png": encode(image, "PNG") for n, image in enumerate(images)})
    session = onnxruntime.InferenceSession(exported[0] / "model.onnx")
    [probs] = session.run(["probabilities"], dict.fromkeys(["image", "image_2"], np.stack(images)))
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    expected = rennet.predict(tmp_path, project=small)
    expected = expected.pivot("label", index="path", values="probability")[classes].to_numpy()
    assert probs == pytest.approx(expected, abs=0.005)


def test_the_card_gives_the_test_accuracy_and_labels_stay_text(small, exported):
    folder, model = exported
    card = (folder / "README.md").read_text("utf-8")
    cell = small / "data/runs/probe-raw"
    classes = pl.Series(json.loads((cell / "model.json").read_bytes())["classes"])
    test = pl.read_parquet(cell / "predictions.parquet").filter(fate="test")
    right = (classes.gather(test["probs"].arr.arg_max()) == test["target"]).sum()
    # Wilson's interval, with Korn and Graubard's sample size for one image in each scene.
    z, share = stats.norm.ppf(0.975), right / len(test)
    spread = z**2 / ((len(test) - 1) * (z / stats.t.ppf(0.975, len(test) - 1)) ** 2)
    low, high = sorted(np.roots([1 + spread, -2 * share - spread, share**2]))
    assert f"**{share:.1%}** (95% interval {low:.1%} to {high:.1%})" in card
    assert model.cell == "probe-raw" and model.agreeing == model.tried == len(ledger_of(small))
    assert f"{(folder / 'model.onnx').stat().st_size / 1e6:.1f} MB" in card
    assert json.loads((small / "metrics/split.json").read_bytes())["test_digest"] in card
    assert "| `<img src=x>` | 14 | 3 |" in card and "| `` a\\|`b` `` | 14 | 3 |" in card
    assert "| `Little, from a file` | not known" in card and "a1_in1k` | apache-2.0 |" in card
    assert b",'=1+1\n" in (folder / "classes.csv").read_bytes()


def test_the_default_encoders_have_their_licences():
    more = [{"model": "vit_small_patch14_dinov2.lvd142m"}, {"model": "ViT-B-16-SigLIP2"}]
    more[1]["pretrained"] = "webli"
    description = {
        "encoder": {"model": "ViT-B-32-quickgelu", "pretrained": "openai"},
        "more_encoders": [{"name": name} for name in more],
    }
    licences = [licence.lower() for _, licence in pretrained_parts(description)]
    assert licences == ["mit", "apache-2.0", "apache-2.0"]


def test_a_fine_tuned_model_exports_in_canonical_labels_and_in_8_bits(
    small, bare_python, tmp_path, monkeypatch
):
    monkeypatch.chdir(small)
    words = ["export-model", str(tmp_path), "--cell", FINE_TUNED, "--labels", "canonical", "--int8"]
    words += ["--unknown-from", "own"]
    told = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    small_size, size = re.search(r"takes (\S+) MB in place of (\S+) MB", told).groups()
    assert float(small_size) < 0.27 * float(size) and f"{FINE_TUNED}: 3 classes" in told

    test = ledger_of(small).filter(fate="test")
    done = bare_python(tmp_path / "predict.py", *(small / "images" / p for p in test["path"]))
    truth = test["label"].replace(["<img src=x>", "a|`b`"], "warm")
    top1 = (truth == pl.Series([row.split("\t")[1] for row in done.stdout.splitlines()])).mean()
    assert f" to {top1:.1%}:" in told and top1 > 0.6
    assert told.splitlines()[3] in (tmp_path / "README.md").read_text("utf-8")


def test_a_fine_tuned_model_takes_unknown_from_the_probe(small, bare_python, tmp_path):
    rennet.export_model(tmp_path / "model", cell=FINE_TUNED, project=small)
    photos = {f"{seed}.jpg": encode(photograph(seed)) for seed in range(5)}
    paths = [write_files(tmp_path / "new", photos), small / "images/=1+1"]
    found, own, probes = (
        rennet.predict(paths, top=1, project=small, **how)
        for how in ({"cell": FINE_TUNED}, {"cell": FINE_TUNED, "unknown_from": "own"}, {})
    )
    assert found.equals(own.with_columns(probes["unknown"])) and found["unknown"][:5].all()
    assert_same_answers(
        bare_python(tmp_path / "model/predict.py", "--unknown", *paths).stdout, found
    )
    assert "`Little, from a file`" in (tmp_path / "model/README.md").read_text("utf-8")


def test_a_cell_of_an_earlier_release_exports_with_wrong_unknown(
    small, bare_python, tmp_path, capsys
):
    root = shutil.copytree(small, tmp_path / "project", symlinks=True)
    about = json.loads((path := root / "data/runs" / ZERO_SHOT / "model.json").read_bytes())
    del about["confidence"]
    path.write_text(json.dumps(about))
    path.with_name("centres.safetensors").unlink()
    rennet.export_model(tmp_path / "model", cell=ZERO_SHOT, project=root)
    assert "`rennet upgrade`, then `dvc repro`" in capsys.readouterr().err
    expected = rennet.predict(root / "images/=1+1", cell=ZERO_SHOT, top=1, project=root)
    done = bare_python(tmp_path / "model/predict.py", "--unknown", root / "images/=1+1")
    assert_same_answers(done.stdout, expected)
    assert expected["unknown"].is_null().all() and expected["unknown"].dtype == pl.Boolean


def test_a_model_that_disagrees_replaces_nothing(small, exported, tmp_path, monkeypatch):
    target = shutil.copytree(exported[0], tmp_path / "model")
    before, forward = read_files(target), graph.Whole.forward

    def with_wrong_colours(self, view):
        return forward(self, view.flip(1))

    def with_wrong_unknown(self, view):
        probs, unknown, distance = forward(self, view)
        return probs, ~unknown, distance

    for fault, message in [(with_wrong_colours, "label .* 99%"), (with_wrong_unknown, "`unknown`")]:
        monkeypatch.setattr(graph.Whole, "forward", fault)
        with pytest.raises(RennetError, match=message):
            rennet.export_model(target, cell=ZERO_SHOT, project=small)
    assert read_files(target) == before and len(list(target.iterdir())) == len(before)

    monkeypatch.undo()
    write_files(target, {"__pycache__/predict.pyc": b""})
    rennet.export_model(target, cell=ZERO_SHOT, project=small)
    assert ZERO_SHOT in (target / "README.md").read_text("utf-8")


def test_an_export_never_replaces_the_users_files(small, exported, tmp_path):
    edited = write_files(shutil.copytree(exported[0], tmp_path / "a"), {"predict.py": b"mine"})
    data_set = shutil.copytree(exported[0], tmp_path / "b")
    (data_set / ".rennet-model.json").rename(data_set / ".rennet-export.json")
    before = read_files(tmp_path)
    for target, message in [
        (edited, "not as Rennet made them: 'predict.py'"),
        (data_set, "not as Rennet made them"),
        (edited / "predict.py", "is a file"),
        (small / "images/model", "lies in"),
        (small / "data/runs/model", "lies in"),
    ]:
        with pytest.raises(RennetError, match=message):
            rennet.export_model(target, project=small)
    assert read_files(tmp_path) == before
