"""Split a label into normalised words, and find the words that negate others."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

Tokens = tuple[str, ...]

# Latin letters that Unicode does not take apart into a letter and an accent.
PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}
)
PLAIN_SIGNS = str.maketrans(
    dict.fromkeys("®©™", " ")
    | dict.fromkeys("’‘ʼ`´′", "'")
    | dict.fromkeys("‐‑‒–—−", "-")
    | {"≠": "¬="}
)
# Punctuation that separates words, as in blue+cheese and T-shirt, except where WORD keeps it.
SIGNS = "-+!#*%.,:/'\""
WORD = re.compile(
    rf"""
    (?: (?<!\S) [-+!] | [-+] (?=ve\b) )?           # -5, !cat, A-ve
    (?: (?<![^\s-]) \. (?=\d) )?                   # .22
    (?: [^{SIGNS}\s] | (?<=\d) [-.,:/'] (?=\d) )+  # 1.0, 0-10, 1:2
    (?: [+\#*%]+ (?!\S)                            # C++, F#, 50%
      | (?: (?<=\d) | (?<!\S\S\S) ) [-'"]+ (?!\S)  # AB-, HER2-, U', 5"
      | -+ $                                       # covid-
    )?
    """,
    re.VERBOSE,
)
RESPELLINGS = (
    (re.compile(r"(?<!\d)/|/(?!\d)"), " "),  # A+/male
    (re.compile(r"(?<=[^\W\d])'(?=\w)"), ""),  # goat's
    (re.compile(r"\s+(?=[-+]$)"), ""),  # covid (+)
)
W_O = re.compile(r"(?<!\S)w o(?!\S)")  # "w/o", for "without"

# Words that negate or bound the next one, in English and other common languages of scrapes.
NEGATIONS = frozenset(
    {"no", "non", "not", "without", "wo", "un", "anti", "neg", "negative", "absent", "missing"}
    | {"never", "dont", "doesnt", "isnt", "cant", "out", "off", "free", "less", "except"}
    | {"sans", "pas", "sin", "sem", "senza", "ohne", "kein", "keine", "nicht", "zonder", "без"}
    | {"under", "over", "below", "above", "<", ">", "≤", "≥", "~", "¬"}
)
NEGATING_PREFIXES = "no", "non", "not", "un", "in", "im", "ir", "il", "ab", "anti", "dis"


def tokenize(name: str) -> Tokens:
    """Split a name into words, without case, punctuation or the accents of Latin letters.

    Other scripts keep their marks. A sign that changes the meaning stays, and a symbol counts as a
    word.

    >>> tokenize("Goat's_CHÈVRE (frais)"), tokenize("パン"), tokenize("A- <-1.5")
    (('goats', 'chevre', 'frais'), ('パン',), ('a-', '<', '-1.5'))
    """
    kept = []
    keeps_marks = False
    plain = unicodedata.normalize("NFC", name).translate(PLAIN_SIGNS)
    for char in unicodedata.normalize("NFKD", plain).casefold().translate(PLAIN_LETTERS):
        kind = unicodedata.category(char)[0]
        if kind == "M":
            kept.append(char if keeps_marks else "")
            continue
        keeps_marks = char.isalnum() and not char.isascii()
        if char.isalnum() or char in SIGNS:
            kept.append(char)
        else:
            kept.append(f" {char} " if kind == "S" and char not in "^|" else " ")
    text = unicodedata.normalize("NFC", "".join(kept)).translate(PLAIN_SIGNS).strip()
    for pattern, replacement in RESPELLINGS:
        text = pattern.sub(replacement, text).strip()
    return tuple(W_O.sub("wo", " ".join(WORD.findall(text))).split())


def negations_among(names: Iterable[Tokens]) -> frozenset[str]:
    """The negating words: `NEGATIONS`, and those found in `names`.

    A word is found if it has a minus or "!", or is another word with a negating prefix, as "unripe"
    is beside "ripe".
    """
    words = {word for name in names for word in name}
    signed = {word for word in words if word.startswith(("-", "!")) or word.endswith("-")}
    prefixed = {prefix + word for word in words if len(word) > 2 for prefix in NEGATING_PREFIXES}
    return NEGATIONS | signed | (prefixed & words)


def signs_differ(names: Iterable[str]) -> bool:
    """Whether one name has a plus where another has a minus, as gram+cocci and gram-cocci.

    The names must be equal once tokenised.
    """
    signs = {"".join(re.findall("[-+]", name.translate(PLAIN_SIGNS))) for name in names}
    return len(signs) > len({len(sequence) for sequence in signs})


def accents_differ(names: Iterable[str]) -> bool:
    """Whether names that are equal without their accents are still different words.

    A name that only leaves out another's accents is the same word. Names with different accents are
    not, and nor are single letters.

    >>> [accents_differ(n) for n in (["gruyere", "Gruyère"], ["bánh bò", "bánh bơ"], ["n", "ñ"])]
    [False, True, True]
    """
    folded = [unicodedata.normalize("NFKC", name).casefold() for name in names]
    letters = ({char for char in name if char.isalpha() and not char.isascii()} for name in folded)
    accents = sorted((accented - {"ʼ"} for accented in letters), key=len)
    is_letter = any(len(name.strip()) == 1 for name in folded)
    return any(not (a == b if is_letter else a <= b) for a, b in pairwise(accents))
