"""Files that a system or a tool made, and that are no part of any class."""

from functools import lru_cache

# Made by systems and tools. Some hold real thumbnails and copies, which would become classes.
SYSTEM_FOLDERS = frozenset(
    {
        "$recycle.bin",
        ".appledouble",
        ".cache",
        ".dvc",
        ".git",
        ".ipynb_checkpoints",
        ".thumbnails",
        ".thumbs",
        "@eadir",
        "__macosx",
    }
)
SYSTEM_FILES = frozenset({".ds_store", "desktop.ini", "thumbs.db"})


def is_system_file(path: str) -> bool:
    home, _, name = path.casefold().rpartition("/")
    return _in_system_folder(home) or name in SYSTEM_FILES or name.startswith("._")


@lru_cache(maxsize=64)
def _in_system_folder(home: str) -> bool:
    return any(name in SYSTEM_FOLDERS or name.startswith(".trash") for name in home.split("/"))
