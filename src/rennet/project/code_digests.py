"""Digests of Rennet's own code, so that only work whose code has changed is done again."""

import ast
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
# Every stage imports these, and most releases add to them. So a digest covers only the definitions
# in them that the rest of its code uses.
SHARED = ("config.py", "project/paths.py", "project/formats.py", "base/errors.py")
# How code names a member of `Params`.
MEMBER = "params."
# These only check inputs or show progress, so they change no output.
WITHOUT_EFFECT = ("project/json_shapes.py", "base/progress.py")


@cache
def installed_version() -> str:
    """The release and a digest of all its source, since two checkouts can share a release."""
    return f"{version('rennet')}+{_digest(map(_text, _in_order(PACKAGE.rglob('*.py'))))}"


@cache
def code_digest(*modules: str) -> str:
    """A digest of these modules, and of all in Rennet that they import."""
    return _digest(code_of(*modules))


def code_of(*modules: str) -> list[str]:
    """The texts that `code_digest` covers: whole files, then the shared definitions in use."""
    files, shared = source_files(*modules), {PACKAGE / name for name in SHARED}
    whole = _in_order(files - shared - {PACKAGE / name for name in WITHOUT_EFFECT})
    definitions = [pair for path in _in_order(files & shared) for pair in _definitions(path)]
    used = {""}.union(*(_names_in(_text(path)) for path in whole))
    if f"{MEMBER}model_dump" in used:  # That reads every param.
        used |= {name for name, _ in definitions if name.startswith(MEMBER)}
    while more := set().union(*(_names_in(t) for name, t in definitions if name in used)) - used:
        used |= more
    return [*map(_text, whole), *(text for name, text in definitions if name in used)]


@cache
def _names_in(text: str) -> set[str]:
    """Every word of `text`, and every `params.NAME`."""
    return {*re.findall(r"\w+", text), *re.findall(r"(?=(params\.\w+))", text)}


@cache
def _definitions(path: Path) -> list[tuple[str, str]]:
    """The name and text of each statement of a module, without its imports and comment lines.

    Each member of `Params` is a definition, named `params.NAME`. A statement that defines no single
    name gets the name "", and always counts.
    """
    lines, definitions = _text(path).split("\n"), []
    for node in ast.parse(_text(path)).body[1:]:  # The first is the docstring.
        if isinstance(node, ast.ClassDef) and node.name == "Params":
            for member in node.body:
                text = _source(member, lines).replace("self.", MEMBER)
                definitions.append((MEMBER + _defined_by(member), text))
        elif not isinstance(node, ast.Import | ast.ImportFrom):
            definitions.append((_defined_by(node), _source(node, lines)))
    return definitions


def _defined_by(node: ast.stmt) -> str:
    match node:
        case (
            ast.FunctionDef(name=name)
            | ast.ClassDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name
    return ""


def _source(node: ast.stmt, lines: list[str]) -> str:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    own_lines = lines[first - 1 : node.end_lineno]
    return "\n".join(line for line in own_lines if not line.lstrip().startswith("#"))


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
    templates = (path.with_suffix(suffix) for path in reached for suffix in (".html", ".css"))
    return reached | set(filter(Path.exists, templates))


@cache
def _imports(path: Path) -> list[Path]:
    text = _text(path)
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


def _in_order(files: Iterable[Path]) -> list[Path]:
    return sorted(files, key=Path.as_posix)


@cache
def _text(path: Path) -> str:
    """Read as text, so that line ends don't matter."""
    return path.read_text(encoding="utf-8")


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]
