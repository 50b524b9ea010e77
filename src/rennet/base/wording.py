"""How figures are printed."""


def points(fraction: float, decimals: int = 1) -> str:
    """Format a difference in accuracy as signed percentage points.

    >>> points(0.0427), points(-0.0001)
    ('+4.3', '+0.0')
    """
    return f"{100 * fraction:+z.{decimals}f}"


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun.

    >>> counted(1, "image"), counted(1200, "copy", "copies")
    ('1 image', '1,200 copies')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
