"""Commands that look for copies in any folders. They never move or delete a file."""

from pathlib import Path
from typing import Annotated

import typer

from rennet import api
from rennet.base.errors import RennetError

app = typer.Typer()

Out = Annotated[Path, typer.Option(help="The CSV to write.")]
Method = Annotated[
    str, typer.Option(help="verified, or hash: faster, but blind to mirrors, turns and crops.")
]


@app.command(epilog="Example: rennet dupes scrape/ --out copies.csv")
def dupes(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A folder, file or URL of images.")],
    out: Out,
    method: Method = "verified",
    keep_to: Annotated[
        str | None, typer.Option(metavar="DIR", help="A new folder for copies of the kept files.")
    ] = None,
    link: Annotated[
        bool, typer.Option("--link", help="Fill that folder with symbolic links instead.")
    ] = False,
) -> None:
    """Group the copies of each photograph, and say which one to keep."""
    from rennet.archive.entries import no_readable_image
    from rennet.project.csv_outputs import require_writable, write_users_table
    from rennet.project.locations import locate

    require_writable(out)
    table = api.find_duplicates(path, method=method, keep_to=keep_to, link=link)
    if not table["keep"].any():
        raise no_readable_image(locate(path), table["reason"])
    write_users_table(out, table)
    images, photographs = len(table.filter(status="ok")), int(table["keep"].sum())
    print(
        f"Images: {images:,}. Photographs: {photographs:,}. Copies: {images - photographs:,}. "
        f"Other files: {len(table) - images:,}.\nEach file has a row in {out}."
    )
    if keep_to is not None:
        print(f"The kept files are in {keep_to}.")


@app.command(epilog="Example: rennet leaks data/train data/test --out leaks.csv")
def leaks(
    train: Annotated[str, typer.Argument(metavar="TRAIN", help="A folder, file or URL of images.")],
    test: Annotated[str, typer.Argument(metavar="TEST", help="Another.")],
    out: Out,
    method: Method = "verified",
    fail_on_scenes: Annotated[
        bool, typer.Option("--fail-on-scenes", help="Exit with 1 for a shared scene too.")
    ] = False,
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table with each image's group.")
    ] = None,
    path_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its column of paths or ids.")
    ] = None,
    group_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its column of groups, such as patients.")
    ] = None,
    group_pattern: Annotated[
        str | None,
        typer.Option(metavar="REGEX", help=r"Groups from the path, such as 'patient(\d+)'."),
    ] = None,
) -> None:
    """Find the test images that leak into training. Exits with 1 for a copy or a shared group."""
    from rennet.copies.tables import count_leaks
    from rennet.project.csv_outputs import require_writable, write_users_table

    require_writable(out)
    if labels and out.exists() and out.resolve() == Path(labels).expanduser().resolve():
        raise RennetError(
            f"{out} is the table of groups, which is only read.", "Name another --out."
        )
    table = api.find_leaks(
        train,
        test,
        method=method,
        labels=labels,
        path_column=path_column,
        group_column=group_column,
        group_pattern=group_pattern,
    )
    write_users_table(out, table)
    counts, grouped = count_leaks(table), len(table.filter(kind="group"))
    by_group = f"With no copy, but in a group that train has: {grouped:,}. "
    print(
        f"Test images with an exact copy in train: {counts['exact']:,}. With an edited copy: "
        f"{counts['copy']:,}. {by_group if group_column or group_pattern else ''}"
        f"With a shared scene: {counts['scene']:,}.\nEach has a row in {out}."
    )
    if counts["exact"] or counts["copy"] or grouped or (fail_on_scenes and counts["scene"]):
        raise typer.Exit(1)
