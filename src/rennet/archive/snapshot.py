"""Reading the snapshot: plain tar shards of the original bytes, and an index into them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.spans import pack_span
from rennet.project.checked_files import CheckedFile
from rennet.project.formats import read_parquet, require

INDEX_NAME = "index.parquet"


@dataclass(frozen=True, slots=True)
class Stored(CheckedFile):
    """One file in the snapshot: `size` bytes at `offset` in a shard."""

    shard: Path
    offset: int
    size: int
    md5: str

    def span(self) -> bytes:
        return pack_span(str(self.shard), self.offset, self.size, self.md5)

    def _unchecked_blocks(self) -> Iterator[bytes]:
        with require(self.shard).open("rb") as file:
            file.seek(self.offset)
            left = self.size
            while block := file.read(min(left, 1 << 24)):
                left -= len(block)
                yield block

    def _mismatch(self) -> RennetError:
        return RennetError(
            f"The snapshot's shard {self.shard} is damaged.",
            # The shard may be a hard link into DVC's cache, which trusts a read-only file.
            "Delete it, and run `chmod -R u+w .dvc/cache` so that DVC checks its own copy.\n"
            "Then run `dvc pull`, or `dvc repro --force ingest` with the archive.",
        )


class Snapshot:
    """Finds stored files. `index` is the listing, with each file's `shard` and `offset`."""

    def __init__(self, folder: Path) -> None:
        self.index = read_parquet(folder / INDEX_NAME)
        self._held = self.index.drop_nulls("md5")
        self._shards = {name: folder.absolute() / name for name in self._held["shard"].unique()}

    def by_content(self, md5s: Iterable[str]) -> list[Stored]:
        """The files with these MD5s, in this order."""
        wanted = pl.DataFrame({"md5": list(md5s)}, schema={"md5": pl.String})
        distinct = self._held.unique("md5", keep="first")
        located = wanted.join(distinct, on="md5", how="left", maintain_order="left")
        if located["shard"].has_nulls():
            raise RennetError(
                "The snapshot lacks images that the tables in data/ name.",
                "Run `dvc checkout` or `dvc repro` to bring them into step.",
            )
        return self._locate(located)

    def by_md5(self, md5s: pl.Series) -> dict[str, Stored]:
        return {file.md5: file for file in self.by_content(md5s.unique().sort())}

    def by_path(self, path: str) -> Stored | None:
        return next(iter(self._locate(self._held.filter(pl.col("path") == path))), None)

    def _locate(self, rows: pl.DataFrame) -> list[Stored]:
        places = rows.select("shard", "offset", "size", "md5").iter_rows()
        return [
            Stored(self._shards[shard], offset, size, md5) for shard, offset, size, md5 in places
        ]
