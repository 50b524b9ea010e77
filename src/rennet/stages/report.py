"""Write the run's report: one HTML file that opens offline."""

from rennet.report.page import render_report
from rennet.store.project import REPORT, Project


def run(project: Project) -> None:
    (project / REPORT).write_text(render_report(project), encoding="utf-8", newline="\n")
