"""Write the run's report: one HTML file that opens offline."""

from rennet.project.atomic_files import replace_file
from rennet.project.paths import REPORT, Project
from rennet.report.page import render_report
from rennet.sample.bundle import is_sample


def run(project: Project) -> None:
    replace_file(project / REPORT, render_report(project, is_sample(project)).encode())
