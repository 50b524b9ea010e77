"""One finished project with awkward labels, and a real browser to look at it with."""

import shutil

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

import rennet
from helpers import AWKWARD, TINTS, commit, encode, linked_archive, picture, run, set_params
from scenery import frame_of, photograph


def archive():
    tints = dict(zip(AWKWARD, [*TINTS.values(), (1, 1, 0.2), (0.2, 1, 1)], strict=True))
    tints["dark チーズ"] = (0.1, 0.8, 0.8)
    files = {
        f"{label}/{i:02}.jpg": encode(
            picture([k, i], tint=tints[AWKWARD[1]] if i < 4 and k == 0 else tint)
        )
        for k, (label, tint) in enumerate(tints.items())
        for i in range(20)
    }
    for i in range(5):
        files[f"007/photograph {i}.jpg"] = encode(photograph(i), quality=92)
        files[f"007/mirrored {i}.jpg"] = encode(ImageOps.mirror(photograph(i)).reduce(2))
        files[f"=1+1/frame {i}.jpg"] = encode(frame_of(i // 2, i))
    sideways, cut_out = Image.Exif(), picture(51, tint=tints["007"]).convert("RGBA")
    sideways[0x0112] = 6
    cut_out.paste((0, 0, 0, 0), (0, 0, 30, 64))
    return files | {
        "007/sideways.jpg": encode(picture(50, tint=tints["007"]), exif=sideways),
        "007/cut out.png": encode(cut_out, "PNG"),
        "007/no end.jpg": encode(picture(52, tint=tints["007"]))[:-2],
        "007/webp.jpg": encode(picture(53, tint=tints["007"]), "WEBP"),
        "007/dark.jpg": encode(picture(54, tint=(0.1, 0.1, 0.1))),
        "007/<b>page.jpg": b"<html>Not found</html>",
        "チーズ/also.jpg": files["007/photograph 0.jpg"],
        **{f"lone/{i}.jpg": encode(frame_of(9, i)) for i in range(10)},
    }


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Tests only read this one."""
    root = tmp_path_factory.mktemp("finished") / "my project"
    rennet.init(root, linked_archive(root, archive()))
    (root / "curation/merges.csv").write_text("raw,canonical\n007,../x\nlone,../x\n")
    set_params(
        root,
        probe__arms=["raw", "canonical", "cleansed", "random_removal"],
        cleanse__probes=["embed"],
        cleanse__may_keep_all=False,
        filter__keep=["blurry colours", "colourful shapes"],
        filter__drop=["a black square"],
        filter__threshold=0.001,
        train__backbones=["resnet18.a1_in1k"],
        train__arms=["raw"],
        train__epochs=2,
        train__image_size=32,
        evaluate__draws=500,
    )
    run(root, "dvc", "repro")
    commit(root)
    return root


@pytest.fixture(scope="session")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the path")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A page that fails its test if it logs an error, or asks for anything from elsewhere."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(15_000)
    own = ("http://127.0.0.1:", "file:", "data:")
    page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    yield page
    page.close()
    assert faults == []
