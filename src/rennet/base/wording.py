"""How figures are printed."""


def points(fraction: float, decimals: int = 1) -> str:
    """Format a difference in accuracy as signed percentage points.

    >>> points(0.0427), points(-0.0001)
    ('+4.3', '+0.0')
    """
    return f"{100 * fraction:+z.{decimals}f}"
