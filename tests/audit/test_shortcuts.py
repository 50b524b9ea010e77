import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from rennet.audit.shortcuts import find_shortcuts


def random_images(classes, each, seed=0):
    random, count = np.random.default_rng(seed), classes * each
    return pl.DataFrame(
        {
            "md5": (names := [f"{number:05}" for number in range(count)]),
            "scene": names,
            "class": [f"c{number % classes}" for number in range(count)],
            "width": random.integers(200, 900, count),
            "height": random.integers(200, 900, count),
            "mean_grey": random.normal(0.5, 0.1, count),
            "sharpness": random.normal(0.6, 0.1, count),
            "format": random.choice(["JPEG", "PNG", "WEBP"], count, p=[0.8, 0.15, 0.05]),
        }
    )


def planted(images, classes, **values):
    inside = pl.col("class").is_in(classes)
    return images.with_columns(
        pl.when(inside).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def found(images):
    return {one.trait: sorted(one.classes["class"]) for one in find_shortcuts(images, 42)}


@pytest.mark.parametrize(("classes", "each"), [(2, 6), (3, 12), (5, 200), (150, 6)])
def test_random_traits_are_no_shortcut(classes, each):
    assert [found(random_images(classes, each, seed)) for seed in range(2)] == [{}, {}]


@pytest.mark.parametrize(
    ("values", "traits"),
    [
        ({"mean_grey": pl.col("mean_grey") / 3}, ["brightness"]),
        ({"sharpness": pl.col("sharpness") / 3}, ["sharpness"]),
        ({"format": pl.lit("BMP")}, ["format"]),
        ({"width": pl.col("width") // 5, "height": pl.col("height") // 5}, ["size"]),
        # Both lie in the middle of the other classes' range.
        ({"width": 512, "height": 512}, ["size", "aspect"]),
    ],
)
def test_a_planted_trait_is_named_with_its_class(values, traits):
    assert found(planted(random_images(5, 40), ["c3"], **values)) == {t: ["c3"] for t in traits}


def test_a_format_that_halves_many_classes_is_found():
    images = random_images(12, 30).with_columns(format=pl.lit("JPEG"))
    half = [f"c{number}" for number in range(6)]
    assert list(found(planted(images, half, format=pl.lit("PNG")))) == ["format"]


def test_a_sure_but_small_difference_is_no_shortcut():
    assert (
        found(planted(random_images(2, 2000), ["c0"], mean_grey=pl.col("mean_grey") + 0.04)) == {}
    )


def test_the_auroc_is_that_of_the_trait_itself():
    images = planted(random_images(3, 600), ["c0"], mean_grey=pl.col("mean_grey") + 0.2)
    [shortcut] = find_shortcuts(images, 42)
    exact = roc_auc_score(images["class"] == "c0", images["mean_grey"])
    assert shortcut.classes["auroc"].item() == pytest.approx(exact, abs=0.01)


def test_bursts_of_one_scene_count_once():
    bursts = pl.concat(random_images(3, 6).with_columns(pl.col("md5") + str(n)) for n in range(40))
    assert found(bursts) == {}
    assert list(found(bursts.with_columns(scene="md5")))


def test_too_few_scenes_are_not_tested():
    assert find_shortcuts(random_images(30, 4), 42) is None
