"""The whole search on folders. Tiny thumbnails stand in for CLIP, which test_dupes.py uses."""

import random
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageOps

from helpers import encode, write_files
from rennet import RennetError
from rennet.archive.in_place import open_folder
from rennet.config import Group
from rennet.copies import candidates, comparison_cache, search_cache, similar, sketch_cache
from rennet.copies.groups import name_groups
from rennet.copies.search import link_images, search_leaks
from rennet.images import reading
from rennet.images.reading import open_image
from scenery import EDITS, collage, frame_of, framed, photograph


def thumbnails(files):
    return np.array([np.ravel(open_image(one).resize((4, 4))) for one in files.values()], "f4")


def search(folder, pictures=None):
    write_files(folder, {f"{n}.jpg": encode(i, quality=90) for n, i in (pictures or {}).items()})
    with open_folder(folder) as archive:
        links = link_images(archive.images, archive.sources, thumbnails, Group())
        return name_groups(archive.images, links), links


def sets(images, unit):
    paths = images.group_by(unit).agg(pl.col("path").str.strip_suffix(".jpg"))["path"]
    return {frozenset(names) for names in paths if len(names) > 1}


def test_every_edit_of_a_photograph_is_one_group(tmp_path):
    pictures = {f"a/{i} {name}": edit(photograph(i)) for i in "12" for name, edit in EDITS.items()}
    images, _ = search(tmp_path, pictures)
    assert sets(images, "group") == {frozenset(n for n in pictures if n[2] == i) for i in "12"}


def test_scenes_join_frames_and_their_copies_whatever_their_labels(tmp_path):
    pictures = {f"a/{i}": frame_of(0, i) for i in range(3)} | {"a/other": frame_of(1, 0)}
    pictures |= {"b/copy": ImageOps.mirror(frame_of(0, 0)), "c/frame": frame_of(0, 5)}
    images, _ = search(tmp_path, pictures)
    assert sets(images, "group") == {frozenset(["a/0", "b/copy"])}
    assert sets(images, "scene") == {frozenset(["a/0", "a/1", "a/2", "b/copy", "c/frame"])}


def test_bursts_that_fill_their_own_lists_of_neighbours_still_find_each_other(
    tmp_path, monkeypatch
):
    frames = {f"{label}/{i}": frame_of(0, f"{label}{i}") for label in "abc" for i in range(6)}
    monkeypatch.setattr(similar, "NEIGHBOURS", 1)
    monkeypatch.setattr(candidates, "VOTED", 1)
    images, _ = search(tmp_path, frames | {f"{label}/other": photograph(label) for label in "ab"})
    assert sets(images, "scene") == {frozenset(frames)}


@pytest.mark.parametrize("count", [2, 4])
def test_a_collage_and_its_copies_do_not_fuse_its_parts(tmp_path, count):
    parts = [photograph(i) for i in range(count)]
    sheet = collage(parts)
    pictures = {f"a/{i}": part for i, part in enumerate(parts)} | {"a/sheet": sheet}
    pictures |= {"a/small": sheet.reduce(2), "a/captioned": EDITS["captioned"](sheet)}
    images, _ = search(tmp_path, pictures | {"a/0 mirrored": ImageOps.mirror(parts[0])})
    expected = {
        frozenset(["a/sheet", "a/small", "a/captioned"]),
        frozenset(["a/0", "a/0 mirrored"]),
    }
    assert sets(images, "group") == sets(images, "scene") == expected
    assert len(images.filter(path="a/sheet.jpg")["overlaps"].item()) == count


def test_a_placeholder_does_not_fuse_the_products_that_are_laid_on_it(tmp_path):
    blank = framed(Image.new("RGB", (320, 240), "grey"), 110)
    pictures = {f"a/{i}": framed(photograph(i), 110) for i in range(5)}
    images, links = search(tmp_path, pictures | {"a/blank": blank})
    assert "refused" in links["kind"]
    assert sets(images, "scene") == set() and images["overlaps"].is_null().all()


def test_a_crop_to_a_ninth_of_the_area_is_linked_to_its_photograph(tmp_path):
    whole = {f"a/{i}": photograph(i, (900, 675)) for i in range(16)}
    crops = {f"{name} crop": image.crop((300, 225, 600, 450)) for name, image in whole.items()}
    _, links = search(tmp_path, whole | crops)
    assert len(links.filter(kind="part")) == len(crops)


def test_a_crowd_of_twins_hides_no_other_copy_and_takes_few_comparisons(tmp_path, monkeypatch):
    compared, compare = [], comparison_cache.compare
    monkeypatch.setattr(
        comparison_cache, "compare", lambda *pair: compared.append(1) or compare(*pair)
    )
    original = photograph(0)
    views = [original, ImageOps.mirror(original), EDITS["cropped"](original)]
    crowd = {f"a/{v} {i}": views[v].resize((200 + i, 150 + i)) for v in range(3) for i in range(70)}
    images, _ = search(tmp_path, crowd)
    assert images["group"].n_unique() == 1
    assert len(compared) < 10 * len(crowd)


def test_twenty_thousand_identical_files_are_one_group_and_one_decode(tmp_path, decoded):
    data = encode(Image.new("RGB", (8, 8), "grey"), "GIF")
    write_files(tmp_path, {f"a/{i}.gif": data for i in range(20_000)})
    images, links = search(tmp_path, {"a/other": photograph(0)})
    assert sorted(images["group"].unique_counts()) == [1, 20_000]
    assert links.is_empty() and len(decoded) <= 6


MIXED = {f"a/{i}": photograph(i) for i in range(8)}
MIXED |= {f"b/{name}": EDITS[name](photograph(i)) for i, name in enumerate(list(EDITS)[:6])}


def test_batches_names_and_the_cache_change_nothing(tmp_path, monkeypatch, empty_cache):
    def outcome(folder, pictures):
        images, links = search(tmp_path / folder, pictures)
        return images.select("md5", "group", "scene").sort("md5").rows(), links[:, :9].rows()

    expected = outcome("first", MIXED)
    assert len(expected[1]) == 6 and outcome("first", MIXED) == expected
    monkeypatch.setattr(comparison_cache, "AT_ONCE", 2)
    monkeypatch.setattr(comparison_cache, "PAIRS_PER_TASK", 3)
    shutil.rmtree(empty_cache)
    renamed = {f"{n[0]}/{random.Random(n).random()}": image for n, image in MIXED.items()}
    assert outcome("second", renamed) == expected


@pytest.fixture
def decoded(monkeypatch, empty_cache):
    seen, decode = [], reading._decode
    monkeypatch.setattr(reading, "_decode", lambda d, *a: seen.append(d) or decode(d, *a))
    monkeypatch.setattr(
        "rennet.images.fingerprints.in_helper",
        lambda work, each, *rest, together: work(list(each), *rest),
    )
    return seen


def test_only_new_files_are_sketched_unless_a_library_changed(tmp_path, monkeypatch, empty_cache):
    drawn, draw = [], sketch_cache.make_sketch
    monkeypatch.setattr(sketch_cache, "make_sketch", lambda image: drawn.append(1) or draw(image))
    search(tmp_path, MIXED)
    images, _ = search(tmp_path, {"a/new": ImageOps.mirror(photograph(7))})
    assert len(drawn) == len(MIXED) + 1 and frozenset(["a/7", "a/new"]) in sets(images, "group")
    for library in ("opencv", "pillow"):
        drawn.clear()
        monkeypatch.setitem(sketch_cache.RECIPE, library, "another version")
        monkeypatch.setitem(search_cache.RECIPE, library, "another version")
        search(tmp_path)
        assert len(drawn) == len(MIXED) + 1


def test_only_new_pairs_are_compared_and_scenes_are_not_mixed_up(
    tmp_path, monkeypatch, empty_cache
):
    frames = {f"a/frame {i}": frame_of(0, i) for i in range(2)}
    write_files(tmp_path, {f"{name}.jpg": encode(image) for name, image in frames.items()})
    with open_folder(tmp_path) as archive:
        unlabelled = archive.images.with_columns(label=pl.lit(None, pl.String))
        assert link_images(unlabelled, archive.sources, thumbnails, Group()).is_empty()
    assert frozenset(frames) in sets(search(tmp_path, MIXED)[0], "scene")
    compared, compare = [], comparison_cache.compare
    monkeypatch.setattr(
        comparison_cache, "compare", lambda *pair: compared.append(1) or compare(*pair)
    )
    _, links = search(tmp_path, {"b/new": frame_of(0, 2)})
    assert 0 < len(compared) <= len(MIXED) + len(frames)
    shutil.rmtree(empty_cache)
    assert search(tmp_path)[1].equals(links)


def test_a_second_search_and_the_audit_reuse_the_first(tmp_path, monkeypatch, empty_cache):
    """The audit votes among train alone, so it may also meet a pair that is new."""
    compared, compare = [], comparison_cache.compare

    def recorded(first, second, scenes):
        compared.append(frozenset([first.to_bytes(), second.to_bytes()]))
        return compare(first, second, scenes)

    monkeypatch.setattr(comparison_cache, "compare", recorded)
    images, links = search(tmp_path, MIXED)
    monkeypatch.setattr(sketch_cache, "similar_pairs", None)
    with open_folder(tmp_path) as archive:
        test, train = (images.filter(label=label) for label in "ba")
        found = search_leaks(test, train, archive.sources, thumbnails, Group(), within=images)
        assert found["test_path"].to_list() == sorted(test["path"])
        assert search_leaks(
            test[:0], train, archive.sources, thumbnails, Group(), within=images
        ).is_empty()
    assert len(set(compared)) == len(compared) > 0
    monkeypatch.setattr(sketch_cache, "build_index", None)
    assert search(tmp_path)[1].equals(links)


def test_one_file_on_both_sides_is_a_leak(tmp_path):
    images, _ = search(tmp_path, {"a/0": photograph(0), "b/0": photograph(0)})
    with open_folder(tmp_path) as archive:
        found = search_leaks(images[:1], images[1:], archive.sources, thumbnails, Group())
    assert found["kind"].to_list() == ["exact"]


def test_a_file_that_changes_during_the_run_is_not_cached_as_the_old_one(tmp_path, empty_cache):
    write_files(tmp_path, {f"{i}.jpg": encode(photograph(i)) for i in range(2)})
    with open_folder(tmp_path) as archive, pytest.raises(RennetError, match="changed during"):
        (tmp_path / "0.jpg").write_bytes(encode(photograph(9)))
        link_images(archive.images, archive.sources, thumbnails, Group())


def test_the_leak_search_names_the_worst_leak_of_each_test_image(tmp_path):
    train = {"0": photograph(0), "0 turned": EDITS["turned"](photograph(0)), "1": photograph(1)}
    train |= {"frame": frame_of(0, 0), "sheet": collage([photograph(i) for i in (2, 3, 4, 5)])}
    test = {"0": photograph(0), "1": EDITS["cropped"](photograph(1)), "2": photograph(2)}
    test |= {
        "frame": frame_of(0, 1),
        "new": photograph(9),
        "new too": EDITS["padded"](photograph(9)),
    }
    sides = {"train": train, "test": test}
    folders = {"train": "train/a", "test": "test/b"}
    write_files(
        tmp_path, {f"{folders[s]}/{n}": encode(i) for s in sides for n, i in sides[s].items()}
    )
    with open_folder(tmp_path) as archive:
        tested, trained = (
            archive.images.filter(pl.col("path").str.starts_with(side))
            for side in ("test", "train")
        )
        found = search_leaks(tested, trained, archive.sources, thumbnails, Group())
    assert found.drop("evidence").rows() == [
        ("test/b/0", "train/a/0", "exact"),
        ("test/b/1", "train/a/1", "copy"),
        ("test/b/2", "train/a/sheet", "copy"),
        ("test/b/frame", "train/a/frame", "scene"),
    ]
