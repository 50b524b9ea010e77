"""Print the gain analysis in a terminal, for `rennet decompose`."""

from rich.console import Console

from rennet.base.errors import printable
from rennet.base.wording import points
from rennet.gain.decomposition import Decomposition
from rennet.report.text import plain_console, plain_table

MOST_CLASSES = 10


def print_decomposition(decomposition: Decomposition) -> None:
    console = plain_console()
    console.print(decomposition.verdict)
    sizes = (
        f"\n{decomposition.images:,} images in {decomposition.scenes:,} groups. "
        f"{decomposition.raw_classes:,} raw classes, {decomposition.canonical_classes:,} canonical."
    )
    if decomposition.seeds > 1:
        sizes += f" Means of {decomposition.seeds} seeds; tests on single images use the first."
    console.print(sizes)
    _print_accuracies(console, decomposition)
    _print_gains(console, decomposition)
    if decomposition.merged_classes:
        _print_comparisons(console, decomposition)


def _print_accuracies(console: Console, decomposition: Decomposition) -> None:
    table = plain_table("Label space", "top-1", "95% Wilson", "top-5")
    for space, (low, high) in decomposition.wilson.items():
        top1, top5 = getattr(decomposition, space), decomposition.top5[space]
        table.add_row(space, f"{top1:.2%}", f"[{100 * low:.1f}, {100 * high:.1f}]", f"{top5:.2%}")
    console.print(table)


def _print_gains(console: Console, decomposition: Decomposition) -> None:
    gains = dict(decomposition.gains)
    if decomposition.conflict_free.images < decomposition.images:
        agreed = decomposition.conflict_free.gains
        gains |= {
            f"{k}, no conflicts": agreed[k] for k in ("definitional", "residual") if k in agreed
        }
    table = plain_table("Gain", "points", "95% bootstrap", "lost", "won", "McNemar p")
    for name, gain in gains.items():
        interval = f"[{points(gain.low, 2)}, {points(gain.high, 2)}]"
        p = f"{gain.p:.2g}" if gain.p else "<1e-300"
        table.add_row(name, points(gain.value, 2), interval, f"{gain.lost:,}", f"{gain.won:,}", p)
    console.print(table)


def _print_comparisons(console: Console, decomposition: Decomposition) -> None:
    others = decomposition.comparisons
    table = plain_table(f"{others.draws:,} random merges", "points", "sd", "p")
    for name, nulls in (("matched", others.matched), ("permute-all", others.permute_all)):
        for rule, null in nulls.items():
            table.add_row(
                f"{name}, {rule}", points(null.mean, 2), f"{100 * null.sd:.2f}", f"{null.p:.2g}"
            )
    console.print(table)

    table = plain_table("The argmax_mapped gain", "points")
    for name, gain in others.three_way.items():
        table.add_row(f"from {name.replace('_', ' ')}", points(gain, 2))
    table.add_row("a greedy merge that saw the test set", points(others.greedy_test_informed, 2))
    console.print(table)

    table = plain_table("Merged class", "entries", "kind", "points lost without it")
    for merged in decomposition.merged_classes[:MOST_CLASSES]:
        table.add_row(
            printable(merged.canonical), str(merged.entries), merged.kind, points(merged.gain, 2)
        )
    if (rest := len(decomposition.merged_classes) - MOST_CLASSES) > 0:
        table.add_row(f"and {rest:,} more (see --json)")
    console.print(table)
