"""Say in words how two versions' models compare, and what their headlines can't show."""

from collections.abc import Iterator

from rich.table import Table

from rennet.base.errors import printable, some
from rennet.base.wording import points
from rennet.report.text import plain_table
from rennet.versions.paired_models import UNCLEAR, Models, Paired

# With fewer of the test images in common, pinning the split is the next step.
MOSTLY_SHARED = 0.9


def describe_models(models: Models) -> Iterator[str | Table]:
    yield _table(models)
    yield from _how_scored(models)
    if headline := _headline(models):
        yield headline
    if models.in_both < MOSTLY_SHARED * models.old.images:
        yield "To score the next version on all of these test images, run `rennet pin`."
    yield ""
    if models.paired:
        yield _verdict(models.paired)
    elif models.classes < 2:
        yield "The models can't be compared, since they have fewer than two classes in common."
    else:
        yield "The models can't be compared, since they share no test image that neither has seen."


def _table(models: Models) -> Table:
    paired = models.paired
    shared = [f"on the {len(paired.images):,} shared"] if paired else []
    table = plain_table("Model", "top-1 on its own test set", *shared)
    scores = [[f"{paired.old_top1:.1%}"], [f"{paired.new_top1:.1%}"]] if paired else [[], []]
    for name, own, score in zip(("old", "new"), (models.old, models.new), scores, strict=True):
        table.add_row(f"{name}: {printable(own.cell)}", f"{own.top1:.1%} of {own.images:,}", *score)
    return table


def _how_scored(models: Models) -> Iterator[str]:
    left_out = {
        "tied to a training image by a copy, a scene or a group": models.leaking,
        "of a class that the old model lacks": models.of_new_classes,
    }
    if reasons := [f"{count:,} {why}" for why, count in left_out.items() if count]:
        yield f"Left out, of the {models.in_both:,} images in both test sets: {'; '.join(reasons)}."
    if not models.paired:
        return
    if models.only_old or models.only_new or models.joins_classes:
        own = (("old", models.only_old), ("new", models.only_new))
        differences = [f"Only the {side} one has {some(names, 3)}." for side, names in own if names]
        if models.joins_classes:
            differences.append("Classes that only one tells apart are merged in both.")
        yield (
            f"So that neither has the easier task, both models choose among the {models.classes:,} "
            f"classes that they have in common. {' '.join(differences)}"
        )
    if models.relabelled:
        yield (
            "Both are scored by the new version's labels, which differ for "
            f"{models.relabelled:,} of the shared images."
        )


def _headline(models: Models) -> str | None:
    """Say so if the headline moved while what it measures changed too."""
    old, new, paired = models.old, models.new, models.paired
    if (
        old.headline is None
        or new.headline is None
        or points(new.headline - old.headline) == "+0.0"
    ):
        return None
    change = new.headline - old.headline
    moved = (
        f"The headline in metrics/summary.json {'rose' if change > 0 else 'fell'} from "
        f"{old.headline:.1%} to {new.headline:.1%}"
    )
    differing = {
        "the test set": not models.in_both == old.images == new.images,
        "the test labels": models.relabelled > 0,
        "the classes": old.classes != new.classes or bool(models.only_old or models.only_new),
        "label_space": old.label_space != new.label_space,
    }
    if not (causes := " and ".join(cause for cause, differs in differing.items() if differs)):
        return f"{moved}, on the same test set."
    # A few shared images prove nothing. And the headline may be another arm's, so the compared
    # models must show the same movement.
    is_most = paired and 2 * len(paired.images) >= min(old.images, new.images)
    if paired and is_most and paired.gain * change <= 0 < (new.top1 - old.top1) * change:
        return f"{moved}, only because {causes} changed."
    return f"{moved}, but {causes} changed too, so those two figures can't be compared."


def _verdict(paired: Paired) -> str:
    if paired.same_outputs:
        return f"Verdict: {UNCLEAR}. The two models give these images the same probabilities."
    count = len(paired.images)
    return (
        f"Verdict: {paired.verdict}. On the {count:,} test images that neither trained on, the new "
        f"model has {points(paired.gain)} points (95% interval {points(paired.low)} to "
        f"{points(paired.high)}): {paired.won:,} newly right and {paired.lost:,} newly wrong."
    )
