"""The report: one HTML file, with its pictures inside it and no script."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import jinja2

from rennet.archive.snapshot import Snapshot
from rennet.base.workers import thread_map
from rennet.images.reading import Source
from rennet.project.locations import locate
from rennet.project.paths import SNAPSHOT, Project
from rennet.report import about_files, about_labels, about_results
from rennet.report.blocks import Block, Strip
from rennet.report.run import Run
from rennet.report.thumbnails import thumbnail

# The sections show at most 700 pictures. Even of pure noise, one this size takes under 13 kB.
SIDE, QUALITY = 144, 70
SECTIONS = {
    "Verdict": about_results.verdict,
    "Files": about_files.funnel,
    "Off topic": about_files.off_topic,
    "Filter and quality": about_files.the_filter,
    "Classes": about_files.classes,
    "Copies and scenes": about_labels.copies,
    "Label conflicts": about_labels.conflicts,
    "Leak audit": about_labels.leaks,
    "Your groups": about_labels.user_groups,
    "Cleansing": about_labels.cleansing,
    "Merges": about_results.merges,
    "Your decisions": about_results.decisions,
    "The paper's tables": about_results.paper,
    "Params and versions": about_results.provenance,
}


def render_report(project: Project, synthetic: bool) -> str:
    run, snapshot = Run(project), Snapshot(project / SNAPSHOT)
    sections = {title: blocks(run) for title, blocks in SECTIONS.items()}
    name = locate(project.params.archive).name
    return render_page(name, sections, snapshot.by_content, synthetic)


def render_page(
    name: str,
    contents: Mapping[str, Iterable[Block]],
    files_of: Callable[[list[str]], Sequence[Source]],
    synthetic: bool = False,
) -> str:
    """Lay out the blocks of each section, by its title. `files_of` finds pictures by their MD5s."""
    sections = {
        title: [b for b in blocks if not isinstance(b, Strip) or b.tiles]
        for title, blocks in contents.items()
    }
    strips = (block for blocks in sections.values() for block in blocks if isinstance(block, Strip))
    md5s = sorted({tile.md5 for strip in strips for tile in strip.tiles if tile.md5})
    pictures = thread_map(lambda source: thumbnail(source, SIDE, QUALITY), files_of(md5s))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return templates.get_template("page.html").render(
        sections={title: blocks for title, blocks in sections.items() if blocks},
        pictures=dict(zip(md5s, pictures, strict=True)),
        name=name,
        synthetic=synthetic,
    )
