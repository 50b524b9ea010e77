import itertools
import random
from collections import Counter, defaultdict

import pytest

from rennet.split.draw import draw_scenes

SHARES = {"val": 0.15, "test": 0.15}


def scrape(rng, classes, sizes, shared=0.0):
    images = [(f"{c}-{i}", f"c{c}") for c in range(classes) for i in range(rng.randint(*sizes))]
    twins = [(scene, f"c{rng.randrange(classes)}") for scene, _ in images if rng.random() < shared]
    return sorted({*images, *twins})


def covers(images, split_of):
    splits = defaultdict(list)
    for scene, label in images:
        splits[label].append(split_of[scene])
    return all(
        set(found) >= set(["train", "test", "val"][: len(found)]) for found in splits.values()
    )


def test_each_class_is_split_to_within_one_image_of_its_shares():
    images = scrape(random.Random(0), 300, (10, 60))
    split_of = draw_scenes(images, SHARES, seed=1)
    sizes = Counter(label for _, label in images)
    counts = Counter((label, split_of[scene]) for scene, label in images)
    for split in SHARES:
        assert all(abs(counts[label, split] - 0.15 * size) < 1.001 for label, size in sizes.items())
        assert Counter(split_of.values())[split] / len(images) == pytest.approx(0.15, abs=0.003)


@pytest.mark.parametrize("seed", range(30))
def test_a_class_with_three_scenes_is_in_every_split(seed):
    images = scrape(random.Random(seed), 40, (1, 6), shared=0.4)
    assert covers(images, draw_scenes(images, SHARES, seed))


def test_entangled_classes_are_covered_whenever_brute_force_can_cover_them():
    possible = 0
    for seed in range(150):
        rng = random.Random(seed)
        images = [(f"s{scene}", label) for label in "abcd" for scene in rng.sample(range(6), 3)]
        scenes = sorted({scene for scene, _ in images})
        choices = itertools.product(["train", "val", "test"], repeat=len(scenes))
        if any(covers(images, dict(zip(scenes, choice, strict=True))) for choice in choices):
            possible += 1
            assert covers(images, draw_scenes(images, SHARES, seed)), seed
    assert possible > 50


def test_the_draw_depends_on_the_seed_and_not_on_the_order():
    images = scrape(random.Random(0), 20, (3, 30), shared=0.2)
    drawn = draw_scenes(images, SHARES, 1)
    assert drawn == draw_scenes(images[::-1], SHARES, 1)
    assert drawn != draw_scenes(images, SHARES, 2)


@pytest.mark.parametrize("seed", range(10))
def test_five_percent_more_images_move_at_most_five_percent(seed):
    rng = random.Random(seed)
    images = scrape(rng, 40, (10, 60), shared=0.1)
    added = [(f"new-{i}", rng.choice(images)[1]) for i in range(len(images) // 20)]
    before, after = draw_scenes(images, SHARES, 42), draw_scenes(images + added, SHARES, 42)
    assert sum(before[scene] != after[scene] for scene, _ in images) <= 0.05 * len(images)


def bursts(rng):
    sizes = [1] * 12 + [2, 3, 5, 8, 13]
    return [
        (f"{c}-{i}", f"c{c}")
        for c in range(150)
        for i in range(15)
        for _ in range(rng.choice(sizes))
    ]


def test_scenes_of_many_frames_keep_the_shares_overall():
    images = bursts(random.Random(0))
    split_of = draw_scenes(images, SHARES, 0)
    counts = Counter(split_of[scene] for scene, _ in images)
    assert [counts[split] / len(images) for split in SHARES] == pytest.approx([0.15] * 2, abs=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_a_scene_that_is_most_of_its_class_is_trained_on(seed):
    images = [("burst", "a")] * 30 + [(f"lone {i}", "a") for i in range(20)]
    split_of = draw_scenes(images, SHARES, seed)
    assert split_of["burst"] == "train"
    assert 7 <= Counter(split_of.values())["test"] <= 8


@pytest.mark.parametrize("seed", range(5))
def test_five_percent_more_frames_move_at_most_five_percent(seed):
    """A scene is named by its least member, so a new frame may rename it."""
    rng = random.Random(seed)
    frames = [(scene, label, f"{rng.random()}") for scene, label in bursts(rng)]

    def fates(some):
        name = {scene: md5 for scene, _, md5 in sorted(some, key=lambda f: f[2], reverse=True)}
        split_of = draw_scenes([(name[scene], label) for scene, label, _ in some], SHARES, seed)
        return {md5: split_of[name[scene]] for scene, _, md5 in some}

    before, after = fates(rng.sample(frames, round(len(frames) / 1.05))), fates(frames)
    assert sum(before[md5] != after[md5] for md5 in before) <= 0.05 * len(before)


@pytest.mark.parametrize("seed", range(30))
def test_a_scene_that_is_most_of_one_class_is_not_held_out_for_the_sake_of_another(seed):
    shelf = [("shelf", "juice")] * 60 + [("shelf", "milk"), ("shelf", "rare")]
    lone = [(f"{label} {i}", label) for label in ("juice", "milk") for i in range(20)]
    rare = [("aisle", "rare")] + [("aisle", "milk")] * 40 + [("alone", "rare")]
    split_of = draw_scenes(shelf + lone + rare, {"val": 0.15, "test": 0.15}, seed)
    assert (split_of["shelf"], split_of["aisle"], split_of["alone"]) == ("train", "train", "test")
