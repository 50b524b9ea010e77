"""Synthetic photographs with enough detail to align, and ways to edit them."""

import random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from helpers import picture


def photograph(seed, size=(320, 240)):
    rng = random.Random(str(seed))
    image = picture(rng.getrandbits(32), size)
    pen = ImageDraw.Draw(image)
    for _ in range(size[0] * size[1] // 500):
        centre, radius = (rng.uniform(0, size[0]), rng.uniform(0, size[1])), rng.uniform(4, 22)
        fill = tuple(rng.randrange(256) for _ in range(3))
        pen.regular_polygon((centre, radius), rng.randint(3, 7), rng.uniform(0, 360), fill)
    return image.filter(ImageFilter.GaussianBlur(0.7))


def frame_of(scene, number):
    """The scene from another place: shifted, and in another perspective."""
    rng = random.Random(f"{scene} {number}")
    corners = np.array([(60, 50), (60, 310), (420, 310), (420, 50)])
    quad = [value + rng.uniform(-40, 40) for value in corners.ravel()]
    world = photograph(f"scene {scene}", (480, 360))
    return world.transform((320, 240), Image.Transform.QUAD, quad, Image.Resampling.BICUBIC)


def with_text(image, text, places, size, fill):
    layer = Image.new("RGBA", image.size)
    for x, y in places:
        at = x * image.width, y * image.height
        ImageDraw.Draw(layer).text(at, text, fill, ImageFont.load_default(size), "mm")
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def watermarked(image):
    places = [(x / 3 + 1 / 6, y / 4 + 1 / 8) for x in range(3) for y in range(4)]
    return with_text(image, "stockpix", places, image.width / 16, (120, 120, 120, 170))


def framed(image, border=40):
    frame = photograph("frame", (image.width + 2 * border, image.height + 2 * border))
    frame.paste(image, (border, border))
    return frame


def on_white(image, side=70):
    page, mask = Image.new("RGB", (320, 320), "white"), Image.new("L", (side, side))
    ImageDraw.Draw(mask).ellipse((0, 0, side, side), 255)
    page.paste(ImageOps.fit(image, mask.size), (160 - side // 2,) * 2, mask)
    return page


def collage(images, columns=2):
    width, height = images[0].size
    sheet = Image.new("RGB", (width * columns, height * len(images) // columns))
    for i, image in enumerate(images):
        sheet.paste(image, (i % columns * width, i // columns * height))
    return sheet


EDITS = {
    "thumbnail": lambda image: ImageOps.contain(image, (128, 128)),
    "squeezed": lambda image: image.resize((200, 200)),
    "mirrored": ImageOps.mirror,
    "upside down": ImageOps.flip,
    "turned": lambda image: image.rotate(90, expand=True),
    "tilted": lambda image: image.rotate(7, Image.Resampling.BICUBIC, fillcolor="white"),
    "cropped": lambda image: image.crop((10, 60, 236, 230)),
    "padded": lambda image: ImageOps.expand(image, (10, 60, 90, 0), "black"),
    "framed": framed,
    "captioned": lambda image: with_text(image, "TOP TEN", [(0.5, 0.85)], 44, "white"),
    "watermarked": watermarked,
    "recoloured": lambda image: ImageEnhance.Color(image).enhance(1.6).point(lambda v: v * 0.7),
    "greyscale": lambda image: image.convert("L").convert("RGB"),
}
