"""Search a project's images."""


def search() -> None:
    raise NotImplementedError
