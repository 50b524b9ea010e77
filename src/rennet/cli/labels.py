"""Commands about names and merges, which need no project."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rennet import api

app = typer.Typer()


@app.command(
    epilog="Example: rennet decompose --probs probs.npy --labels labels.npy --classes classes.txt"
    " --map merges.csv"
)
def decompose(
    probs: Annotated[list[Path], typer.Option(help="Probabilities or logits. Repeat per seed.")],
    labels: Annotated[Path, typer.Option(help="Each image's raw label: an index or a name.")],
    merges: Annotated[Path, typer.Option("--map", help="A CSV of raw and canonical.")],
    classes: Annotated[Path | None, typer.Option(help="The names of the columns.")] = None,
    retrained: Annotated[
        list[Path] | None, typer.Option(help="Outputs of a model trained on the merged labels.")
    ] = None,
    retrained_classes: Annotated[Path | None, typer.Option(help="Its columns' names.")] = None,
    groups: Annotated[Path | None, typer.Option(help="Each image's photograph or scene.")] = None,
    draws: Annotated[int, typer.Option(help="Random merges for each null.")] = 10_000,
    resamples: Annotated[int, typer.Option(help="Bootstrap resamples.")] = 5_000,
    seed: Annotated[int, typer.Option(help="Seeds both.")] = 42,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Say where the gain from merging any model's classes comes from."""
    from rennet.report.decomposition import print_decomposition

    found = api.decompose(
        probs,
        labels,
        merges,
        classes=classes,
        retrained=retrained,
        retrained_classes=retrained_classes,
        groups=groups,
        draws=draws,
        resamples=resamples,
        seed=seed,
    )
    if as_json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        print_decomposition(found)


@app.command(epilog="Example: rennet canonicalize scrape/ --catalog cheeses.csv --out merges.csv")
def canonicalize(
    names: Annotated[Path, typer.Argument(metavar="NAMES", help="An archive, or a file of names.")],
    out: Annotated[Path, typer.Option(help="The CSV to write.")],
    catalog: Annotated[Path | None, typer.Option(help="Known names: a CSV with name.")] = None,
    merges: Annotated[Path | None, typer.Option("--map", help="Your own merges.")] = None,
    preset: Annotated[str, typer.Option(help="Word lists: default or cheese.")] = "default",
    stop: Annotated[list[str] | None, typer.Option(help="A word that is no base type.")] = None,
    accept: Annotated[
        str | None, typer.Option(help="safe: only aliases and the catalog's names. Or all.")
    ] = None,
) -> None:
    """Propose which labels name one thing, by the paper's name rule."""
    from rennet.merges.merge_map import pending_merges
    from rennet.project.csv_outputs import require_writable, write_users_table

    require_writable(out)
    table = api.canonicalize(
        names, catalog, merges=merges, preset=preset, stop_list=stop or [], accept=accept
    )
    write_users_table(out, table)
    merged = table.drop_nulls("kind")
    print(
        f"Merged {len(merged):,} of {len(table):,} names into {merged['canonical'].n_unique():,} "
        f"groups. Each name has a row in {out}."
    )
    if pending := len(pending_merges(table)):
        print(
            f"Names with a merge that is only proposed: {pending:,}. To accept one, copy its "
            "`proposed` cell to `canonical`. `--accept all` accepts them all."
        )
