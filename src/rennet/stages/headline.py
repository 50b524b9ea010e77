"""Write the headline metrics of the best model that has the label space, and print a summary."""

from rennet.project.atomic_files import replace_file
from rennet.project.csv_outputs import write_table
from rennet.project.paths import DEPARTED, LEDGER, SUMMARY, Project
from rennet.report.accuracies import headline_accuracies
from rennet.report.closing import closing_text
from rennet.sample.bundle import is_sample
from rennet.split.last_run import last_ledger
from rennet.split.losses import departed_images


def run(project: Project) -> None:
    space = project.params.label_space
    split = project.read_metrics("split")
    models = project.read_metrics("evaluation")
    model, scores = next((name, scores) for name, scores in models.items() if space in scores)
    labels = "raw" if space == "raw" else "canonical"
    cleansed = headline_accuracies(project, model, "cleansed") if "cleansed" in scores else None
    summary = {
        "label_space": space,
        "model": model,
        "classes": split["classes"][labels],
        "tested_classes": split["tested_classes"][labels],
        **headline_accuracies(project, model, space),
        "cleansed": cleansed,
        "test_images": split["images"]["test"],
        "test_digest": split["test_digest"],
        "synthetic": is_sample(project),
    }
    project.write_metrics("summary", summary)
    ledger, before = project.read(LEDGER), last_ledger(project)
    write_table(project / DEPARTED, departed_images(ledger if before is None else before, ledger))
    # git tracks the metrics, but not this output. So the stage also runs, and prints, in a fresh
    # clone.
    replace_file(project / SUMMARY, (text := closing_text(project)).encode())
    print(text, end="")
