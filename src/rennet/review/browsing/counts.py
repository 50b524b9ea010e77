"""Counts in sentences."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun.

    >>> counted(1, "image"), counted(1200, "copy", "copies")
    ('1 image', '1,200 copies')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
