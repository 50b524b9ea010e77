"""The members of a zip or a tar as the folder that they would unpack to."""

import errno
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar, cast

from rennet.archive.entries import LOOP, READ_ERRORS, TOO_DEEP, problem_of
from rennet.base.limits import MOST_DEPTH

M = TypeVar("M")

# Linux's own limit on the links that one path may pass through.
MOST_LINKS = 40


class Tree(Generic[M]):
    """The files of a zip or a tar by path, with the links that stay inside it followed.

    `named` gives the parts of each member's name, and the member, or None for a folder. `target_of`
    says where a link leads. `kind` is the container's word in a reason, such as "zip".
    """

    def __init__(
        self,
        named: Iterable[tuple[list[str], M | None]],
        is_link: Callable[[M], bool],
        target_of: Callable[[M], str],
        kind: str,
    ) -> None:
        self._member_is_link, self._target_of, self._kind = is_link, target_of, kind
        self._files: dict[str, M | str] = {}  # Or why it can't be read.
        self._folders = {""}
        for number, ((*above, name), member) in enumerate(named, start=1):
            parts = [part for part in (*above, name) if part not in ("", ".")]
            path = "/".join(parts)
            if name in ("", ".") or member is None:
                self._folders.add(path)
                continue
            if path in self._files:
                self._files[f"{path} (before entry {number})"] = "a later entry has its name"
            self._files[path] = member
            if ".." in parts:
                self._files[path] = f"its path leads out of the {self._kind}"
            elif len(parts) > MOST_DEPTH + 1:
                self._files[path] = TOO_DEEP
        self._paths = sorted(self._files)

    def walk(
        self, folder: str = "", shown: str = "", links: tuple[str, ...] = ()
    ) -> Iterator[tuple[str, M | str]]:
        """Yield each file below `folder`, with its member or why it can't be read.

        `links` are the links that led to `folder`, and `shown` is its path through them.
        """
        for real in self._paths_in(folder):
            path, member = shown + real.removeprefix(folder), self._files[real]
            if self._is_link(real):
                try:
                    target = self._resolve(real, len(links))
                except READ_ERRORS as error:
                    member = problem_of(error)
                else:
                    if target in self._files:
                        member = self._files[target]
                    elif not target or any(at.startswith(target + "/") for at in (*links, real)):
                        member = LOOP
                    else:
                        yield from self.walk(target + "/", path + "/", (*links, real))
                        continue
            yield path, member

    def _paths_in(self, folder: str) -> list[str]:
        """The paths below `folder`, which is empty or ends in "/". In ASCII, "0" follows "/"."""
        if not folder:
            return self._paths
        start, end = (bisect_left(self._paths, folder[:-1] + last) for last in "/0")
        return self._paths[start:end]

    def _is_link(self, path: str) -> bool:
        member = self._files.get(path)
        return not (member is None or isinstance(member, str)) and self._member_is_link(member)

    def _resolve(self, link: str, followed: int) -> str:
        """The file or folder that a link leads to. It raises what Linux would."""
        *reached, name = link.split("/")
        ahead = [name]
        while ahead:
            part = ahead.pop()
            member = self._files.get(path := "/".join([*reached, part]))
            if part == ".." and not reached:
                raise OSError(f"a link that leads out of the {self._kind}")
            if part == "..":
                reached.pop()
            elif self._is_link(path):
                if (followed := followed + 1) > MOST_LINKS:
                    raise OSError(os.strerror(errno.ELOOP))
                target = self._target_of(cast(M, member))
                if target.startswith("/"):
                    raise OSError(f"a link that leads out of the {self._kind}")
                ahead += [part for part in reversed(target.split("/")) if part not in ("", ".")]
            elif member or path in self._folders or self._paths_in(path + "/"):
                reached.append(part)
            else:
                raise OSError(os.strerror(errno.ENOENT))
        return "/".join(reached)
