"""Painting a cheese on a table, or its packaging."""

import math
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont

from rennet.sample.cheeses import Colour, Look

Point = tuple[float, float]

SIDE = 256
TABLES = (
    (132, 92, 56),
    (176, 134, 88),
    (62, 64, 70),
    (214, 210, 202),
    (96, 118, 140),
    (88, 60, 42),
)
GARNISHES = ((96, 40, 92), (120, 156, 60), (170, 40, 36), (128, 86, 44), (52, 96, 48))
WRAPPERS = (
    (190, 30, 40),
    (24, 70, 150),
    (20, 110, 64),
    (240, 200, 30),
    (30, 30, 34),
    (110, 40, 130),
)


def paint_cheese(look: Look, rng: Random) -> Image.Image:
    """Paint a cheese on a table. Some get a price card, which a filter may take for packaging."""
    layer = _cheese(look, rng)
    if rng.random() < 0.15:
        _tag(layer, f"{rng.randint(2, 9)}.{rng.randint(10, 99)}", rng)
    return _photograph(layer, rng)


def paint_packaging(look: Look, name: str, rng: Random) -> Image.Image:
    """Paint a printed wrapper or, to give the filter hard cases, clear film with a sticker."""
    layer = _cheese(look, rng)
    pen = ImageDraw.Draw(layer)
    if rng.random() < 0.3:
        for _ in range(rng.randint(1, 4)):
            x, y = rng.uniform(70, 160), rng.uniform(100, 130)
            pen.line((x, y, x + rng.uniform(10, 30), y + rng.uniform(15, 35)), "white", 2)
        _tag(layer, name.upper()[:6], rng)
        return _photograph(layer, rng)
    colour = _vary(rng.choice(WRAPPERS), 25, rng)
    top = rng.uniform(120, 150) if rng.random() < 0.3 else rng.uniform(35, 70)
    left, right, bottom = rng.uniform(28, 55), rng.uniform(200, 228), rng.uniform(195, 225)
    pen.rounded_rectangle((left, top, right, bottom), rng.uniform(2, 24), colour, "white", 3)
    for row, word in enumerate(name.upper().split()[-2:]):
        font = ImageFont.load_default(rng.randint(17, 25))
        pen.text((SIDE / 2, top + 18 + 23 * row), word, "white", font, anchor="mm")
    if top < 100:
        pen.ellipse((100, top + 62, 156, top + 102), look.paste, "white", 2)
        pen.rectangle((right - 54, bottom - 30, right - 8, bottom - 8), "white")
        for x in range(int(right) - 51, int(right) - 11, 3):
            pen.line((x, bottom - 27, x, bottom - 11), "black", rng.randint(1, 2))
    return _photograph(layer, rng)


def _tag(layer: Image.Image, text: str, rng: Random) -> None:
    pen = ImageDraw.Draw(layer)
    x, y, half = rng.uniform(90, 166), rng.uniform(130, 180), rng.uniform(18, 32)
    pen.rounded_rectangle((x - half, y - half / 2, x + half, y + half / 2), 4, rng.choice(WRAPPERS))
    pen.text((x, y), text, "white", ImageFont.load_default(round(half / 2)), anchor="mm")


def _cheese(look: Look, rng: Random) -> Image.Image:
    """Paint a cheese on a transparent layer, seen from above and in front.

    Its cut faces show the paste, and the others the rind.
    """
    paste, rind = _vary(look.paste, 13, rng), _vary(look.rind, 20, rng)
    shape = rng.choice(look.shapes)
    layer = Image.new("RGBA", (SIDE, SIDE))
    pen = ImageDraw.Draw(layer)
    edge = max(1, round(look.rind_width * rng.uniform(50, 130)))
    for face, light, cut in _faces(shape, rng):
        pen.polygon(face, _shade(rind, light))
        if cut:
            surface = _paste(look, _shade(paste, light), rng)
            mask = Image.new("L", layer.size)
            ImageDraw.Draw(mask).polygon(face, 255, 0, edge)
            layer.paste(surface, mask=mask)
    return layer.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else layer


def _faces(shape: str, rng: Random) -> list[tuple[list[Point], float, bool]]:
    """Each face's outline, its light and whether it is cut, from back to front."""
    width, depth, height = rng.uniform(75, 100), rng.uniform(30, 50), rng.uniform(42, 75)

    def ring(x: float, y: float, a: float, b: float, start: float, end: float) -> list[Point]:
        angles = np.linspace(start, end, 24)
        return [(x + a * math.cos(t), y + b * math.sin(t)) for t in angles]

    def wall(edge: list[Point]) -> list[Point]:
        return edge + [(x, y + height) for x, y in reversed(edge)]

    x, y = SIDE / 2, SIDE / 2 - height / 2
    if shape == "log":
        r = height * 0.7
        body = ring(x + width - r, 112, r * 0.7, r, -1.57, 1.57) + ring(
            x - 50, 140, 1, r, 1.57, 4.71
        )
        return [(body, 0.92, False), (ring(x - 50, 140, r * 0.8, r, 0, 6.283), 1.0, True)]
    if shape == "wheel":
        gap = rng.uniform(0.5, 0.9)
        top = ring(x, y, width, depth, 1.57 + gap, 7.85 - gap)
        return [
            (wall([(x, y), top[0]]), 0.98, True),
            (wall([(x, y), top[-1]]), 0.88, True),
            (wall(ring(x, y, width, depth, 1.57 + gap, 3.14)), 0.85, False),
            (wall(ring(x, y, width, depth, 0, 1.57 - gap)), 0.75, False),
            ([(x, y), *top], 1.0, False),
        ]
    left, right = (x - width, y), (x + width, y - rng.uniform(0, 20))
    front = (x + rng.uniform(0, 0.6) * width, y + depth * 0.7)
    back = (x + 0.5 * width, y - depth) if shape == "wedge" else (2 * x - front[0], y - depth)
    return [
        (wall([left, front]), 0.95, True),
        (wall([front, right]), 0.8, shape == "block"),
        ([left, front, right, back], 1.03, shape == "block" or rng.random() < 0.5),
    ]


def _paste(look: Look, colour: Colour, rng: Random) -> Image.Image:
    surface = Image.new("RGB", (SIDE, SIDE), colour)
    pen = ImageDraw.Draw(surface)
    for _ in range(round(look.amount * rng.uniform(1, 7))):
        x, y = rng.uniform(25, 230), rng.uniform(50, 210)
        if look.marks == "holes":
            r = rng.uniform(2, 4 + look.amount * 0.6)
            pen.ellipse((x - r, y - r, x + r, y + r), _shade(colour, 0.72))
            pen.ellipse((x - r * 0.6, y - r * 0.4, x + r, y + r), _shade(colour, 0.86))
        elif look.marks == "specks":
            pen.ellipse((x, y, x + rng.uniform(1, 4), y + rng.uniform(1, 4)), (70, 62, 48))
        else:
            path = [(x, y)]
            for _ in range(4):
                path.append((path[-1][0] + rng.uniform(-6, 6), path[-1][1] + rng.uniform(-3, 7)))
            if look.marks == "veins":
                pen.line(path, _vary((84, 112, 116), 18, rng), rng.randint(1, 4))
            else:
                pen.line(path, _shade(colour, 0.8))
    return surface


def _photograph(layer: Image.Image, rng: Random) -> Image.Image:
    """Put the subject on a table with some garnish, and add a camera's tilt, noise and blur."""
    noise = np.random.default_rng(rng.getrandbits(32))
    table = np.array(_vary(rng.choice(TABLES), 18, rng), dtype=np.float32)
    # Uneven light, which also gives each picture hashes of its own.
    blotches = Image.fromarray(noise.normal(1, 0.2, (5, 5)).astype(np.float32))
    light = np.asarray(blotches.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    grain = noise.normal(1, 0.03, (SIDE, 1))
    scene = Image.fromarray(((light * grain)[..., None] * table).clip(0, 255).astype(np.uint8))
    pen = ImageDraw.Draw(scene)
    for _ in range(rng.randint(0, 3)):
        colour, x, y = rng.choice(GARNISHES), rng.uniform(0, SIDE), rng.choice((25, 225))
        for _ in range(rng.randint(2, 8)):
            centre = (x + rng.gauss(0, 13), y + rng.gauss(0, 11))
            pen.circle(centre, rng.uniform(6, 11), _vary(colour, 14, rng), _shade(colour, 0.6))

    shift = (rng.randint(-22, 22), rng.randint(-16, 16))
    layer = layer.rotate(rng.uniform(-16, 16), Image.Resampling.BICUBIC, translate=shift)
    shadow = layer.getchannel("A").filter(ImageFilter.GaussianBlur(6)).point(lambda a: a * 0.6)
    scene.paste("black", (5, 8), shadow)
    scene.paste(layer, mask=layer)

    scene = ImageEnhance.Brightness(scene).enhance(rng.uniform(0.82, 1.08))
    pixels = np.asarray(scene) * noise.normal(1, 0.025, 3) + noise.normal(0, 3, (SIDE, SIDE, 1))
    scene = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    margins = [rng.randint(0, 26) for _ in range(4)]
    scene = scene.crop((margins[0], margins[1], SIDE - margins[2], SIDE - margins[3]))
    return scene.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.1)))


def _vary(colour: Colour, spread: float, rng: Random) -> Colour:
    shift = rng.gauss(0, spread / 2)
    return _colour(*(value + shift + rng.gauss(0, spread / 2) for value in colour))


def _shade(colour: Colour, light: float) -> Colour:
    return _colour(*(value * light for value in colour))


def _colour(*values: float) -> Colour:
    red, green, blue = (min(max(round(value), 0), 255) for value in values)
    return red, green, blue
