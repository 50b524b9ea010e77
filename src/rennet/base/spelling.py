"""Names in an archive: when two spellings are one label, and which files a system made."""

import re
import unicodedata

# Spaces of no width and marks of direction, which come along with text copied from a web page.
INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
# After the escape of a byte that is not UTF-8, a letter may be the rest of that character.
SECOND_BYTE = re.compile(r"(?<=\\x[89a-f][0-9a-f])[A-Z]")


def label_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or Unicode form."""
    name = SECOND_BYTE.sub(lambda letter: f"\\x{ord(letter[0]):x}", name)
    return tidy(tidy(name).casefold())


def tidy(name: str) -> str:
    """The name in composed Unicode, with single spaces and no invisible characters."""
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", name)).split())
