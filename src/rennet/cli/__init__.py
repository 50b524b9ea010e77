"""The `rennet` command: parse, call, print."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from rennet import api
from rennet.base.errors import exit_on_error

app = typer.Typer(
    help="Turn web-scraped images into a clean, leak-free, versioned data set and trained models.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command(epilog="Example: rennet init cheeses --archive ~/Downloads/scrape.zip")
def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The project's folder.")],
    archive: Annotated[Path, typer.Option(help="A folder or zip with one subfolder per label.")],
    preset: Annotated[
        str, typer.Option(help="The params to start with: default, cheese or paper.")
    ] = ("default"),
    merges: Annotated[
        Path | None, typer.Option("--map", help="Your own merges: a CSV of raw and canonical.")
    ] = None,
    catalog: Annotated[Path | None, typer.Option(help="Known names: a CSV with name.")] = None,
) -> None:
    """Make a git and DVC project for your own images."""
    api.init(directory, archive, preset=preset, merges=merges, catalog=catalog)
    print(f"Made a project. Run it with:\n\n  cd {shlex.quote(str(directory))}\n  dvc repro")


@app.command(epilog="Example: rennet restore ../scrape-as-it-was")
def restore(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write this project's snapshot back as files, byte for byte."""
    print(f"Restored {api.restore(directory):,} files into {directory}")


@app.command()
def summary() -> None:
    """Show the table that closed this project's last run."""
    from rennet.report.closing import print_closing_table
    from rennet.store.project import Project

    print_closing_table(Project.find(Path.cwd()))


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
) -> None:
    """Propose which labels name one thing, by the paper's name rule."""
    from rennet.store.tables import write_users_table

    table = api.canonicalize(names, catalog, merges=merges, preset=preset, stop_list=stop or [])
    write_users_table(out, table)
    merged = table.drop_nulls("kind")
    print(
        f"Merged {len(merged):,} of {len(table):,} names into {merged['canonical'].n_unique():,} "
        f"groups. Check the proposals in {out}."
    )


def main() -> None:
    with exit_on_error():
        app()
