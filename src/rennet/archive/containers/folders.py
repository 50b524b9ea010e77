"""What the folders of an archive mean once its shards are set aside."""

import re
from collections.abc import Iterable, Sequence

from rennet.archive.containers.names import container_stem, is_container, is_numbered, is_parquet
from rennet.archive.split_words import read_split_name

# img2dataset writes one beside each shard, be that a folder, a tar or Parquet.
SHARD_STATS = re.compile(r"((?:.*/)?\d+)_stats\.json")
SPLIT_WORDS = {"train": "train", "val": "val", "test": "test", "held_out": "eval"}


def without_shards(homes: Iterable[str], paths: Sequence[str]) -> dict[str, str]:
    """Map each folder in `homes` that lies in a shard to the folder that it stands for.

    A shard's name counts only for its split, and only if the shards differ in that. A tar that is
    not numbered is a folder of its name. `paths` are all the files of the archive.

    >>> homes = ["data/train-001.tar/brie", "data/test-001.parquet", "feta.tar/feta", "brie"]
    >>> list(without_shards(homes, []).values())
    ['data/train/brie', 'data/test', 'feta']
    """
    stats = (SHARD_STATS.fullmatch(path) for path in paths if path.endswith("_stats.json"))
    numbered_folders = {match[1] for match in stats if match}
    cut = {}
    for home in homes:
        parts = home.split("/")
        at = next((i for i, part in enumerate(parts) if is_container(part)), None)
        if at is not None or home in numbered_folders:
            at = len(parts) - 1 if at is None else at
            cut[home] = parts[:at], parts[at], parts[at + 1 :]
    roles = {shard: read_split_name(container_stem(shard)).role for _, shard, _ in cut.values()}
    divided = len(set(roles.values())) > 1
    # One tar per class may have a vitamin_b12.tar among them. Shards are all named alike.
    stems = {container_stem(shard) for shard in roles if not is_parquet(shard)}
    named = [stem for stem in stems if not is_numbered(stem) and not read_split_name(stem).role]
    per_class = 2 * len(named) > len(stems)

    def stands_for(above: list[str], shard: str, below: list[str]) -> list[str]:
        stem, role = container_stem(shard), roles[shard]
        if (per_class or not is_numbered(stem)) and not is_parquet(shard):
            return [] if below[:1] == [stem] else [stem]
        said = any(read_split_name(part).role == role for part in above[-1:] + below[:1])
        return [SPLIT_WORDS[role]] if divided and role in SPLIT_WORDS and not said else []

    return {
        home: "/".join([*above, *stands_for(above, shard, below), *below])
        for home, (above, shard, below) in cut.items()
    }
