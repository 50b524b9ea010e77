"""Ask for the true labels of some test images, and correct the accuracies by the answers."""

from rennet.accuracy.true_accuracy import judged_test, true_accuracies
from rennet.accuracy.truth_answers import match_answers
from rennet.base.progress import note
from rennet.curation.files import read_optional
from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import write_table
from rennet.project.formats import read_json
from rennet.project.paths import (
    DECOMPOSITION,
    LEDGER,
    MERGE_MAP,
    TEST_PREDICTIONS,
    TRUTH,
    TRUTH_QUEUE,
    Project,
)


def run(project: Project) -> None:
    params, ledger = project.params, project.read(LEDGER)
    merge_map = read_merge_map(project / MERGE_MAP)
    answers = match_answers(read_optional(project, TRUTH), ledger, merge_map)

    test = judged_test(project, ledger, merge_map)
    predictions, steps = project.read(TEST_PREDICTIONS), read_json(project / DECOMPOSITION)
    metrics = true_accuracies(test, answers, predictions, steps, params.evaluate)

    write_table(project / TRUTH_QUEUE, test.queue())
    project.write_metrics("truth", metrics)
    if metrics["design"] == "chosen":
        note(
            f"Only {metrics['sampled']:,} of the {metrics['answers']:,} answers in {TRUTH} are a "
            f"random sample. To narrow the intervals, answer {TRUTH_QUEUE} from its top."
        )
