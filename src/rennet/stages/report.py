"""Write the run's report, one HTML file that opens offline, and the data of `dvc plots`."""

from rennet.project.atomic_files import replace_file
from rennet.project.csv_outputs import write_table
from rennet.project.paths import PLOTS, REPORT, Project
from rennet.report.plots import plot_tables
from rennet.report.run import Run
from rennet.report.sections.contents import render_report
from rennet.sample.bundle import is_sample


def run(project: Project) -> None:
    outputs = Run(project)
    replace_file(project / REPORT, render_report(outputs, is_sample(project)).encode())
    for name, table in plot_tables(outputs).items():
        write_table(project / PLOTS / f"{name}.csv", table)
