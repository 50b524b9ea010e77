"""A table in `curation/` that may change at any time, and is parsed again only when it has."""

from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

from rennet.curation.files import read_optional
from rennet.project.paths import Project

T = TypeVar("T")


class LiveTable(Generic[T]):
    def __init__(self, project: Project, name: str, parse: Callable[[bytes], T]) -> None:
        self._project, self._name = project, name
        # Two versions: the saved one, and the one that is being checked.
        self.parse: Callable[[bytes], T] = lru_cache(2)(parse)

    def now(self) -> T:
        return self.parse(read_optional(self._project, self._name))
