"""Render sections of blocks as one HTML file, with its pictures inside it and no script."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import jinja2

from rennet.base.workers import thread_map
from rennet.images.reading import Source
from rennet.report.page import markup
from rennet.report.page.blocks import Block, Sets, Strip, Tile
from rennet.report.thumbnails import thumbnail

# Each picture is stored once, at the size at which it is enlarged.
SIDE, QUALITY = 384, 60
# All the pictures share this many bytes. In base64 that is 8 MB, which can still be mailed.
PICTURE_BYTES = 6_000_000


def render_page(
    name: str,
    contents: Mapping[str, Iterable[Block]],
    files_of: Callable[[list[str]], Sequence[Source]],
    synthetic: bool = False,
) -> str:
    """Lay out the blocks of each section, by its title. `files_of` finds pictures by their MD5s.

    The first section is the first screen, and comes before the table of contents.
    """
    sections = {
        title: [b for b in blocks if not isinstance(b, Strip | Sets) or b.share or any(_tiles(b))]
        for title, blocks in contents.items()
    }
    shown = [t.md5 for blocks in sections.values() for b in blocks for t in _tiles(b) if t.md5]
    md5s, allowance = sorted(set(shown)), PICTURE_BYTES // max(len(shown), 1)
    pictures = thread_map(lambda file: thumbnail(file, SIDE, QUALITY, allowance), files_of(md5s))
    page = _template().render(
        sections={title: blocks for title, blocks in sections.items() if blocks},
        pictures=dict(zip(md5s, pictures, strict=True)),
        name=name,
        synthetic=synthetic,
    )
    return page.lstrip()


def _tiles(block: Block) -> Iterator[Tile]:
    for strip in block.sets if isinstance(block, Sets) else [block]:
        yield from strip.tiles if isinstance(strip, Strip) else ()


def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "text": markup.as_text,
        "prose": markup.as_prose,
        "shortened": markup.shortened,
        "anchor": markup.anchor,
    }
    return templates.get_template("layout.html")
