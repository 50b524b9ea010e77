"""Turn text that may hold the user's names into HTML that shows it as it is, and in order."""

import re

from markupsafe import Markup, escape

from rennet.base.errors import printable

# The Unicode blocks of Hebrew, Arabic and the other right-to-left scripts, and the mark for them.
LETTER = "\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
# A name in such a script, with the spaces, joiners and numbers inside it or at its end.
RIGHT_TO_LEFT = re.compile(rf"[{LETTER}](?:[{LETTER}\d _.…\u200c\u200d-]*[{LETTER}\d])?")
# A command or a param, as messages for the terminal quote them.
QUOTED = re.compile(r"(?<![^ (])`([\w .=-]+)`(?!\w)")
# A longer line of a caption is shortened until its picture is enlarged.
LONGEST_LINE = 60


def as_text(text: str) -> Markup:
    """Escape `text`, and isolate its right-to-left words so that they reorder nothing near them.

    >>> print(as_text("<b> אב → גד, 12"))
    &lt;b&gt; <bdi>אב</bdi> → <bdi>גד</bdi>, 12
    """
    return Markup(RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(printable(text)))))


def as_prose(text: str) -> Markup:
    """As `as_text`, with what is between backticks set as code.

    >>> print(as_prose("Run `rennet pin`."))
    Run <code>rennet pin</code>.
    """
    return Markup(QUOTED.sub(r"<code>\1</code>", str(as_text(text))))


def shortened(line: str) -> str:
    """Cut the middle out of a long line. The end of a path, which names the file, gets most."""
    start = LONGEST_LINE // 3
    return line if len(line) <= LONGEST_LINE else f"{line[:start]}…{line[start - LONGEST_LINE :]}"


def anchor(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower())
