"""The project's report: its sections, in order."""

from rennet.archive.snapshot import Snapshot
from rennet.project.locations import locate
from rennet.project.paths import SNAPSHOT
from rennet.report.page.layout import render_page
from rennet.report.run import Run
from rennet.report.sections import appendix, copies, files, gains, labels, mistakes, opening

SECTIONS = {
    "Verdict": opening.verdict,
    "Checks": opening.checks,
    "Accuracy": gains.accuracy,
    "Results by class": mistakes.by_class,
    "Confused pairs": mistakes.confused_pairs,
    "Confident mistakes": mistakes.confident_mistakes,
    "More images": mistakes.learning_curve,
    "Leaks": copies.leaks,
    "Your groups": copies.user_groups,
    "Wrong labels": labels.cleansing,
    "Label conflicts": labels.conflicts,
    "Off topic": files.off_topic,
    "Filter and quality": files.the_filter,
    "Copies and scenes": copies.copies_and_scenes,
    "Files": files.funnel,
    "Classes": files.classes,
    "Merges": gains.merges,
    "Your decisions": gains.decisions,
    "Terms": appendix.terms,
    "Params and versions": appendix.provenance,
    "The paper's tables": appendix.paper,
}


def render_report(run: Run, synthetic: bool) -> str:
    sections = {title: blocks(run) for title, blocks in SECTIONS.items()}
    name = locate(run.project.params.archive).name
    return render_page(name, sections, Snapshot(run.project / SNAPSHOT).by_content, synthetic)
