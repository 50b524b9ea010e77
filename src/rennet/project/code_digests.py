"""Digests of Rennet's own code, so that only work whose code has changed is done again."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Rennet imports its own modules only in this form, at any indentation. A pattern is several times
# faster than `ast`, and a test checks it against grimp's graph of imports.
IMPORT = re.compile(r"^ *from (rennet[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def installed_version() -> str:
    """The release and a digest of all its source, since two checkouts can share a release."""
    return f"{version('rennet')}+{_digest(PACKAGE.rglob('*.py'))}"


@cache
def code_digest(*modules: str) -> str:
    """A digest of these modules, and of all in Rennet that they import."""
    return _digest(source_files(*modules))


def stage_digests() -> dict[str, str]:
    """The `code_digest` of each stage, by name."""
    names = (path.stem for path in sorted(PACKAGE.glob("stages/[!_]*.py")))
    return {name: code_digest("rennet.stages", f"rennet.stages.{name}") for name in names}


def source_files(*modules: str) -> set[Path]:
    """The files of these modules and of their imports, with templates that share a file's name."""
    reached: set[Path] = set()
    waiting = [path for module in modules if (path := _file_of(module))]
    while waiting:
        if (path := waiting.pop()) not in reached:
            reached.add(path)
            waiting += _imports(path)
    return reached | {page for path in reached if (page := path.with_suffix(".html")).exists()}


@cache
def _imports(path: Path) -> list[Path]:
    text = path.read_text(encoding="utf-8")
    files = list(_imported_files(text))
    # A package that discovers its modules, as images/checks does, imports all of them.
    if path.name == "__init__.py" and "pkgutil.iter_modules" in text:
        files += path.parent.glob("*.py")
    return files


def _imported_files(text: str) -> Iterator[Path]:
    """The file of each name that `text` imports: its own if it is a module, else its module's."""
    for module, names in IMPORT.findall(text):
        for name in re.findall(r"(\w+)(?: as \w+)?", re.sub("#.*", "", names)):
            if path := _file_of(f"{module}.{name}") or _file_of(module):
                yield path


def _file_of(module: str) -> Path | None:
    return _modules().get(module)


@cache
def _modules() -> dict[str, Path]:
    paths = {path.relative_to(PACKAGE).with_suffix(""): path for path in PACKAGE.rglob("*.py")}
    return {
        ".".join(("rennet", *name.parts)).removesuffix(".__init__"): path
        for name, path in paths.items()
    }


def _digest(files: Iterable[Path]) -> str:
    """A short SHA-256 of the files. They are read as text, so that line ends don't matter."""
    digest = hashlib.sha256()
    for file in sorted(files, key=Path.as_posix):
        digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:12]
