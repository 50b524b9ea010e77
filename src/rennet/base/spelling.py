"""Normalizing names, so that two spellings of one label compare equal."""

import re
import unicodedata

# Spaces of no width and marks of direction, which come along with text copied from a web page.
INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
# A capital after an escaped byte, as in `\x83A`, may be the second byte of a character in a legacy
# encoding. It is escaped too, so that case folding leaves it alone.
SECOND_BYTE = re.compile(r"(?<=\\x[89a-f][0-9a-f])[A-Z]")


def label_key(name: str) -> str:
    """A key that is equal for names that differ only in case, spacing or Unicode form."""
    name = SECOND_BYTE.sub(lambda letter: f"\\x{ord(letter[0]):x}", name)
    return tidy(tidy(name).casefold())


def tidy(name: str) -> str:
    """The name in composed Unicode, with single spaces and no invisible characters."""
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", name)).split())
