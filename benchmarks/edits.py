"""An archive with planted truth: real photographs, edited copies of some, and hard negatives."""

import io
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from rennet.images.reading import UnreadableImageError, read_image

WORDS = ["best", "fresh", "daily", "how to", "top ten", "review", "guide", "new", "2024", "shop"]


def colour(rng):
    return rng.choice([(255,) * 3, (0,) * 3, tuple(rng.randrange(256) for _ in range(3))])


def recompressed(image, rng):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=rng.randint(15, 60))
    return Image.open(buffer).convert("RGB")


def resized(image, rng):
    """The longer side becomes 128 to 256 pixels. One in four is also squeezed into a square."""
    side = min(rng.choice([128, 128, 160, 200, 256]), max(image.size))
    if rng.random() < 0.25:
        return image.resize((side, side), Image.Resampling.BILINEAR)
    return ImageOps.contain(image, (side, side))


def mirrored(image, _):
    return ImageOps.mirror(image)


def turned(image, rng):
    return image.rotate(rng.choice([90, 180, 270]), expand=True)


def tilted(image, rng):
    angle = rng.choice([-1, 1]) * rng.uniform(2, 20)
    return image.rotate(angle, Image.Resampling.BICUBIC, rng.random() < 0.5, fillcolor=colour(rng))


def cropped(image, rng):
    """Half of the crops keep half of the area, and the others up to nine tenths."""
    area = rng.choice([0.5, rng.uniform(0.5, 0.9)])
    across = area ** rng.uniform(0.2, 0.8)
    width, height = image.width * across, image.height * area / across
    left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def padded(image, rng):
    margins = [round(rng.uniform(0, 0.25) * side) for side in image.size * 2]
    return ImageOps.expand(image, tuple(margins), colour(rng))


def framed(image, rng, width=None):
    """A patterned frame, which no trimming of plain margins removes."""
    border = round((width or rng.uniform(0.04, 0.15)) * max(image.size))
    size = (image.width + 2 * border, image.height + 2 * border)
    pattern = np.random.default_rng(rng.getrandbits(32)).integers(0, 120, (40, 40, 1))
    frame = Image.fromarray((pattern + np.array([130, 90, 20])).astype(np.uint8))
    frame = frame.resize(size, Image.Resampling.BICUBIC)
    frame.paste(image, (border, border))
    return frame


def captioned(image, rng):
    image = image.copy()
    pen, height = ImageDraw.Draw(image), image.height * rng.uniform(0.1, 0.2)
    top = rng.choice([0, image.height - height, rng.uniform(0, image.height - height)])
    if rng.random() < 0.5:
        pen.rectangle((0, top, image.width, top + height), colour(rng))
    text, font = " ".join(rng.sample(WORDS, 3)).upper(), ImageFont.load_default(0.6 * height)
    middle = (image.width / 2, top + height / 2)
    pen.text(middle, text, "white", font, "mm", stroke_width=height // 25 + 1, stroke_fill="black")
    return image


def watermarked(image, rng):
    """An agency's name: once across the middle, or tiled over the whole picture."""
    layer = Image.new("RGBA", image.size)
    pen, name = ImageDraw.Draw(layer), rng.choice(["stockpix", "© photobank", "PREVIEW"])
    grey, alpha = rng.choice([255, 255, 128]), rng.randint(70, 160)
    if rng.random() < 0.5:
        places, size = [(0.5, 0.5)], image.width / 6
    else:
        places = [((x + y % 2 / 2) / 3, (y + 0.5) / 5) for x in range(4) for y in range(5)]
        size = image.width / 20
    for x, y in places:
        at, font = (x * image.width, y * image.height), ImageFont.load_default(size)
        pen.text(at, name, (grey, grey, grey, alpha), font, "mm", stroke_width=size // 30)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def recoloured(image, rng):
    hue, *rest = image.convert("HSV").split()
    shift = rng.choice([0, rng.randint(-40, 40)])
    image = Image.merge("HSV", [hue.point(lambda h: (h + shift) % 256), *rest]).convert("RGB")
    for change in (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness):
        image = change(image).enhance(rng.uniform(0.65, 1.35))
    return image


def greyscale(image, _):
    return image.convert("L").convert("RGB")


EDITS = {
    edit.__name__: edit
    for edit in (
        *(recompressed, resized, mirrored, turned, tilted, cropped),
        *(padded, framed, captioned, watermarked, recoloured, greyscale),
    )
}


def under_one_watermark(image, rng):
    return watermarked(ImageOps.fit(image, (480, 360)), random.Random(rng.randrange(4)))


def in_one_frame(image, rng):
    return framed(ImageOps.fit(image, (360, 360)), random.Random(0), rng.choice([0.1, 0.3]))


def on_white(image, rng):
    """A round cut-out in the middle of a white page. One in three has a shop's watermark."""
    side = rng.choice([80, 140, 240])
    mask = Image.new("L", (side, side))
    ImageDraw.Draw(mask).ellipse((0, 0, side - 1, side - 1), 255)
    page = Image.new("RGB", (400, 400), "white")
    page.paste(ImageOps.fit(image, mask.size), (200 - side // 2,) * 2, mask)
    return watermarked(page, random.Random(rng.choice([5, 11]))) if rng.random() < 1 / 3 else page


DISGUISES = (under_one_watermark, in_one_frame, on_white)


def plant(source, target, photographs, copies, seed=0):
    """Write the archive, and return each file's `path`, `source` photograph and `edit`.

    A third of the copies have two edits. A fifth of the photographs that have no copy are made
    into hard negatives. The photographs that are left as they were have no `edit`.
    """
    paths = sorted(path for path in source.rglob("*") if path.is_file())
    random.Random(seed).shuffle(paths)
    distinct = {}
    for path in paths:
        try:
            picture = read_image(data := path.read_bytes(), at_least=8)
        except UnreadableImageError:
            continue
        if min(picture.width, picture.height) >= 128:
            distinct.setdefault(zlib.crc32(data), path)
        if len(distinct) == photographs:
            break

    def write(numbered):
        number, path = numbered
        rng = random.Random(f"{seed} {number}")
        image = read_image(path.read_bytes(), at_least=512).image
        image.thumbnail((1024, 1024))
        versions = {None: image}
        if number < copies:
            names = [list(EDITS)[number // 3 % len(EDITS)]]
            if number % 3 == 0:
                names.append(rng.choice([name for name in EDITS if name != names[0]]))
            for name in sorted(names, key=lambda name: name == "resized"):
                image = EDITS[name](image, rng)
            versions["+".join(names)] = image
        elif rng.random() < 0.2:
            disguise = rng.choice(DISGUISES)
            versions = {disguise.__name__: disguise(image, rng)}
        rows = []
        for edit, version in versions.items():
            name = f"{path.parent.name}/{rng.getrandbits(48):012x}.jpg"
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            version.save(target / name, quality=90)
            is_copy = edit is not None and number < copies
            rows.append({"path": name, "source": str(path), "edit": edit, "is_copy": is_copy})
        return rows

    with ThreadPoolExecutor(2) as pool:
        rows = [row for rows in pool.map(write, enumerate(distinct.values())) for row in rows]
    return pl.DataFrame(rows, infer_schema_length=None)
