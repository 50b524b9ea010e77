import io
import itertools

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from helpers import encode, picture
from rennet.copies.compare import compare
from rennet.copies.matching import RATIO, match
from rennet.copies.outlines import OUTLINE, may_be_related
from rennet.copies.sketch import Sketch, make_sketch
from scenery import EDITS, collage, frame_of, framed, on_white, photograph, watermarked, with_text


def sketch(image, quality=88):
    saved = Image.open(io.BytesIO(encode(image, quality=quality)))
    return Sketch.from_bytes(make_sketch(saved).to_bytes())


def kind(a, b, scenes=True):
    pair = sketch(a), sketch(b, 75)
    found = compare(*pair, scenes)
    assert not found or may_be_related(*(np.frombuffer(one.outline, OUTLINE) for one in pair))
    return found and found.kind


def kinds_among(images):
    return {kind(a, b) for a, b in itertools.combinations(images, 2)}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_a_copy_from_either_side(edit):
    for seed in range(3):
        original = photograph(seed)
        assert kind(original, EDITS[edit](original)) == "copy"
        assert kind(EDITS[edit](original), original) == "copy"


def test_the_evidence_is_the_edit_that_was_made():
    original = photograph(0)
    a, b = sketch(original), sketch(ImageOps.mirror(original.crop((0, 0, 160, 240))))
    found = compare(a, b, scenes=False)
    to_crop = b.to_unit(margins=True) @ found.affine @ np.linalg.inv(a.to_unit(margins=True))
    assert to_crop == pytest.approx(np.array([[-2, 0, 1], [0, 1, 0], [0, 0, 1]]), abs=0.02)
    assert found.cover == pytest.approx((0.5, 1), abs=0.02) and found.agreement > 0.95


@pytest.mark.parametrize("edit", ["thumbnail", "mirrored", "turned"])
def test_a_picture_too_smooth_for_keypoints_is_still_matched(edit):
    smooth = [picture(seed, (320, 240)).filter(ImageFilter.GaussianBlur(20)) for seed in range(4)]
    assert {kind(image, EDITS[edit](image)) for image in smooth} == {"copy"}
    assert kinds_among(smooth) == {None}


def test_flat_pictures_are_copies_only_in_one_colour():
    colours = ["white", "black", "red", (235, 235, 235), (200, 0, 0), (0, 102, 0)]
    flat = [Image.new("RGB", (200, 150), colour) for colour in colours]
    marked = [with_text(image, "no image", [(0.5, 0.5)], 14, "blue") for image in flat]
    grain = np.random.default_rng(0).integers(-3, 4, (150, 200, 1))
    noisy = [Image.fromarray((image + grain).clip(0, 255).astype(np.uint8)) for image in flat]
    assert [kinds_among(images) for images in (flat, marked, noisy)] == [{None}] * 3
    assert {kind(image, image.resize((160, 120))) for image in flat + noisy} == {"copy"}


def test_different_small_products_on_white_are_unrelated():
    def disc(colour, radius):
        page = Image.new("RGB", (320, 320), "white")
        ImageDraw.Draw(page).circle((160, 160), radius, colour)
        return page

    products = [on_white(photograph(seed)) for seed in range(5)]
    discs = [disc(*one) for one in itertools.product(["red", "green", "navy"], [20, 45, 100])]
    assert kinds_among(products + discs) == {None}
    assert kinds_among(list(map(watermarked, products))) == {None}
    assert {kind(image, image.resize((240, 240))) for image in products + discs} == {"copy"}


@pytest.mark.parametrize("overlay", [watermarked, framed, lambda image: framed(image, 110)])
def test_one_watermark_or_frame_makes_neither_copies_nor_a_scene(overlay):
    assert kinds_among([overlay(photograph(seed)) for seed in range(5)]) == {None}


def test_two_frames_are_a_scene_and_no_copies():
    frames = [frame_of(0, number) for number in range(4)]
    assert kinds_among(frames) == {"scene"}
    assert kind(*frames[:2], scenes=False) is None
    assert kind(frames[0], frame_of(1, 0)) is None


def test_one_printed_label_in_two_places_is_no_scene():
    label, shops = photograph("label", (100, 100)), [photograph(seed) for seed in range(4)]
    for i, shop in enumerate(shops):
        shop.paste(label.rotate(5 * i), (60 + 30 * i, 70))
    assert kinds_among(shops) == {None}


def test_a_quarter_of_a_collage_is_a_part():
    parts = [photograph(seed) for seed in range(4)]
    assert {kind(part, collage(parts)) for part in parts} == {"part"}


@pytest.mark.parametrize("size", [(1, 1), (2, 40), (900, 45), (31, 33)])
def test_any_size_can_be_compared(size):
    image = picture(0, size)
    assert kind(image, photograph(0)) is None
    assert compare(sketch(image), sketch(image), scenes=True).kind == "copy"


def test_matching_agrees_with_brute_force():
    a, b = sketch(photograph(0)).codes, sketch(EDITS["cropped"](photograph(0))).codes
    distances = np.bitwise_count(a[:, None] ^ b[None]).sum(axis=2, dtype=int)
    best, second = np.sort(distances, axis=1)[:, :2].T
    passing = np.flatnonzero(best < RATIO * second)
    winner = {distances[i].argmin(): i for i in sorted(passing, key=lambda i: (-best[i], -i))}
    assert len(winner) > 30 and {j: i for i, j in zip(*match(a, b), strict=True)} == winner


def filled_in(seed):
    """One ruled form, with other entries for each seed."""
    page, rng = Image.new("RGB", (600, 800), "white"), np.random.default_rng(seed)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(22)
    pen.text((200, 30), "APPLICATION FORM", "black", font)
    for row in range(12):
        top = 90 + 56 * row
        pen.rectangle((40, top, 560, top + 44), outline="black", width=3)
        pen.line((190, top, 190, top + 44), "black", 3)
        pen.text((50, top + 10), f"Field {row}", "black", font)
        entry = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz "), rng.integers(8, 20)))
        pen.text((200, top + 10), entry, "black", font)
    return page


def test_one_form_filled_in_twice_is_no_copy():
    pages = [filled_in(seed) for seed in range(5)]
    assert kinds_among(pages) == {None}
    assert {kind(page, page.resize((450, 600))) for page in pages} == {"copy"}
