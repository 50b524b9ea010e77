"""What a file's name says: whether it is a container, a numbered shard, or certainly no image."""

import re

CONTAINER = re.compile(r"(?i)\.(?:parquet|tar(?:\.(?:gz|bz2|xz|zstd?))?|tgz|tbz2?|txz|tzst)$")
# The ids of WordNet, which name ImageNet's one tar per class.
WORDNET_ID = re.compile(r"n\d{8}")
SIDECARS = ("json", "cls", "txt")
NO_IMAGE = re.compile(
    r"(?i)\.(?:json|jsonl|cls|txt|csv|tsv|xlsx|xml|md|py|ya?ml|npy|npz|idx|index|zip)$"
)
# The fields of a Parquet file's rows appear as these files, beside its images.
ROWS_FILE = "parquet-rows-{:05}.jsonl"
ROWS_FILES = re.compile(r"(?:^|/)parquet-rows-\d{5}\.jsonl$")


def is_container(path: str) -> bool:
    return CONTAINER.search(path) is not None


def is_parquet(path: str) -> bool:
    return path.lower().endswith(".parquet")


def is_text(path: str) -> bool:
    return path.endswith((".json", ".jsonl", ".cls", ".txt", ".csv", ".tsv"))


def may_be_image(path: str) -> bool:
    return not (NO_IMAGE.search(path) or is_container(path))


def container_stem(path: str) -> str:
    """
    >>> container_stem("data/train-00001.tar.gz")
    'train-00001'
    """
    return CONTAINER.sub("", path.rpartition("/")[2])


def is_numbered(stem: str) -> bool:
    """Whether a container is named like one part of many, so that its name is no class.

    >>> is_numbered("00012"), is_numbered("part1"), is_numbered("brie"), is_numbered("n01440764")
    (True, True, False, False)
    """
    return any(map(str.isdigit, stem)) and not WORDNET_ID.fullmatch(stem)
