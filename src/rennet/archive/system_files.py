"""Files that a system or a tool made, and that are no part of any class."""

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
    *folders, name = path.casefold().split("/")
    inside = any(folder in SYSTEM_FOLDERS or folder.startswith(".trash") for folder in folders)
    return inside or name in SYSTEM_FILES or name.startswith("._")
