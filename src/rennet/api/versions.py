"""Compare two versions of a project."""


def diff() -> None:
    raise NotImplementedError
