"""The paper's name rule: from a raw label to its base type, by name alone."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from rennet.config import Canonicalize

Tokens = tuple[str, ...]

LONGEST_SUFFIX = 3
SHORTEST_ANCHOR = 3
QUERY_WORD_SHARE = 0.9

# Latin letters that Unicode does not take apart into a letter and an accent.
PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}
)
# A sign that ends a word is part of it, as in C++. Elsewhere it is punctuation, as in blue+cheese.
STRAY_SIGNS = re.compile(r"[+#]+(?=[^\s+#])|(?<!\S)[+#]+")
APOSTROPHES = str.maketrans("", "", "'’‘ʼ`´")


def tokenize(name: str) -> Tokens:
    """Words without case, punctuation or the accents of Latin letters. Other scripts keep theirs.

    >>> tokenize("Goat's_CHÈVRE (frais)"), tokenize("パン")
    (('goats', 'chevre', 'frais'), ('パン',))
    """
    kept = []
    keeps_marks = False
    folded = unicodedata.normalize("NFKD", name.translate(APOSTROPHES)).casefold()
    for char in folded.translate(PLAIN_LETTERS):
        if not unicodedata.category(char).startswith("M"):
            keeps_marks = char.isalnum() and not char.isascii()
            kept.append(char if char.isalnum() or char in "+#" else " ")
        elif keeps_marks:
            kept.append(char)
    return tuple(STRAY_SIGNS.sub(" ", unicodedata.normalize("NFC", "".join(kept))).split())


@dataclass(frozen=True)
class NameRule:
    query_words: frozenset[str]
    stop_list: frozenset[str]
    equivalents: tuple[tuple[Tokens, Tokens], ...]
    anchors: frozenset[Tokens]
    common_endings: frozenset[str]

    def plain(self, name: str) -> Tokens:
        """The name once normalised: two labels with one plain name are aliases."""
        return self._respell(_strip(tokenize(name), self.query_words))

    def key(self, name: str) -> Tokens:
        """The plain name, or else the name as it is: `???` and `!!!` have nothing in common."""
        return self.plain(name) or (name,)

    def apply(self, name: str) -> tuple[str, str]:
        """The canonical name, and the first step that shortened it, or else `whole_name`."""
        tokens = _strip(tokenize(name), self.query_words)
        if not tokens:  # All punctuation or symbols: such names have nothing in common.
            return name, "whole_name"
        steps, seen = [], set()
        while tokens not in seen:
            seen.add(tokens)
            tokens, step = self._shorten(tokens)
            tokens = _strip(self._respell(tokens), self.query_words)
            steps.append(step)
        return " ".join(tokens), next((step for step in steps if step), "whole_name")

    def _shorten(self, tokens: Tokens) -> tuple[Tokens, str | None]:
        stopped = tokens[-1] in self.stop_list
        for length in range(2 if stopped else 1, min(LONGEST_SUFFIX, len(tokens) - 1) + 1):
            if tokens[-length:] in self.anchors:
                return tokens[-length:], "anchor"
        if len(tokens) > 1 and not stopped and tokens[-1] in self.common_endings:
            return tokens[-1:], "common_ending"
        return tokens, None

    def _respell(self, tokens: Tokens) -> Tokens:
        return next((usual for other, usual in self.equivalents if other == tokens), tokens)


def learn_rule(
    labels: Sequence[str], eligible: Collection[str], catalog: Iterable[str], params: Canonicalize
) -> NameRule:
    """Endings are counted over the `eligible` labels. With no `catalog` names, labels anchor."""
    names = [tokenize(label) for label in labels]
    query_words = _with_shared_endings(names, _words(params.query_words))
    anchors = (_strip(name, query_words) for name in [*map(tokenize, catalog)] or names)
    stripped = (_strip(tokenize(label), query_words) for label in eligible)
    endings = Counter(tokens[-1] for tokens in stripped if tokens)
    return NameRule(
        query_words=query_words,
        stop_list=_words(params.stop_list),
        equivalents=tuple(
            (tokenize(other), tokenize(usual))
            for other, usual in params.equivalents.items()
            if tokenize(usual)
        ),
        anchors=frozenset(name for name in anchors if len(" ".join(name)) >= SHORTEST_ANCHOR),
        common_endings=frozenset(word for word, n in endings.items() if n >= params.min_endings),
    )


def _words(phrases: Iterable[str]) -> frozenset[str]:
    return frozenset(word for phrase in phrases for word in tokenize(phrase))


def _strip(tokens: Tokens, query_words: frozenset[str]) -> Tokens:
    while len(tokens) > 1 and tokens[-1] in query_words:
        tokens = tokens[:-1]
    return tokens


def _with_shared_endings(names: Sequence[Tokens], query_words: frozenset[str]) -> frozenset[str]:
    """Add each word that ends nearly every name: first "dish", and then "indian"."""
    while True:
        stripped = (_strip(name, query_words) for name in names)
        endings = Counter(name[-1] for name in stripped if name and name[-1] not in query_words)
        shared = {word for word, n in endings.items() if n >= QUERY_WORD_SHARE * len(names)}
        if not shared:
            return query_words
        query_words |= shared
