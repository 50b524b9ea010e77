"""Write the run's report: one HTML file that opens offline."""

from rennet.report.page import render_report
from rennet.store.project import REPORT, Project
from rennet.store.writing import replace_file


def run(project: Project) -> None:
    replace_file(project / REPORT, render_report(project).encode())
