"""The paper's name rule, which shortens a raw label to its base type.

With "cheese" as a query word, "Mature Cheddar cheese" becomes "cheddar" in two steps:

1. Normalise the name, and strip the *query words* that the scrape added to its end.
2. Keep only its ending, if that is an *anchor* (a name in the catalog or, without one, another
   label) or a *common ending* (a last word that many labels have).
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from rennet.config import Canonicalize
from rennet.merges.name_words import Tokens, negations_among, tokenize

LONGEST_SUFFIX = 3  # In words.
SHORTEST_ANCHOR = 3  # In characters.
# A word that ends this share of all names is taken for a query word.
QUERY_WORD_SHARE = 0.9


@dataclass(frozen=True)
class NameRule:
    """The word lists that `learn_rule` made for one archive, and the rule that uses them.

    A name is never shortened to a single word of the `stop_list`. Nor does it lose one of the
    `negations`, or the word that is negated. `equivalents` are pairs of another spelling and the
    usual one.
    """

    query_words: frozenset[str]
    negations: frozenset[str]
    stop_list: frozenset[str]
    equivalents: tuple[tuple[Tokens, Tokens], ...]
    anchors: frozenset[Tokens]
    common_endings: frozenset[str]
    has_catalog: bool

    def safe(self) -> "NameRule":
        """The part of the rule that needs no review: aliases, and names in the user's catalog."""
        anchors = self.anchors if self.has_catalog else frozenset()
        return replace(self, anchors=anchors, common_endings=frozenset())

    def plain(self, name: str) -> Tokens:
        """Normalise a name and strip its query words. Labels with equal results are aliases."""
        return self._respell(self._strip(tokenize(name)))

    def key(self, name: str) -> Tokens:
        """Like `plain`, but a name with no words stays as it is, so `???` and `!!!` differ."""
        return self.plain(name) or (name,)

    def apply(self, name: str) -> tuple[str, str]:
        """Return the canonical name, and the first step that shortened it, or else `whole_name`."""
        tokens = self._strip(tokenize(name))
        if not tokens:  # All punctuation: such names have nothing in common.
            return name, "whole_name"
        steps, seen = [], set()
        while tokens not in seen:
            seen.add(tokens)
            tokens, step = self._shorten(tokens)
            tokens = self._strip(self._respell(tokens))
            steps.append(step)
        return " ".join(tokens), next((step for step in steps if step), "whole_name")

    def _shorten(self, tokens: Tokens) -> tuple[Tokens, str | None]:
        stopped = tokens[-1] in self.stop_list
        for length in range(2 if stopped else 1, min(LONGEST_SUFFIX, len(tokens) - 1) + 1):
            if tokens[-length:] in self.anchors and not self._negates(tokens, length):
                return tokens[-length:], "anchor"
        common = len(tokens) > 1 and not stopped and tokens[-1] in self.common_endings
        if common and not self._negates(tokens, 1):
            return tokens[-1:], "common_ending"
        return tokens, None

    def _negates(self, tokens: Tokens, kept: int) -> bool:
        """Whether a negation comes before the last `kept` words. In "No 1" it is a number."""
        return any(
            word in self.negations and not (word == "no" and following.isdecimal())
            for word, following in pairwise(tokens[: len(tokens) - kept + 1])
        )

    def _strip(self, tokens: Tokens) -> Tokens:
        return _strip(tokens, self.query_words, self.negations)

    def _respell(self, tokens: Tokens) -> Tokens:
        return next((usual for other, usual in self.equivalents if other == tokens), tokens)


def learn_rule(
    labels: Sequence[str],
    eligible: Collection[str],
    catalog: Iterable[str],
    params: Canonicalize,
    unseen: Iterable[str] = (),
) -> NameRule:
    """Learn the query words, anchors and common endings from an archive's labels.

    Endings are counted over the `eligible` labels. The anchors are the names in `catalog` or, if it
    is empty, the labels themselves. From the `unseen` labels, the rule learns only negations.
    """
    names = [tokenize(label) for label in labels]
    known = [tokenize(name) for name in catalog]
    negations = negations_among([*names, *map(tokenize, unseen)])
    query_words = _with_shared_endings(names, _words(params.query_words), negations)
    anchors = (_strip(name, query_words, negations) for name in known or names)
    stripped = (_strip(tokenize(label), query_words, negations) for label in eligible)
    endings = Counter(tokens[-1] for tokens in stripped if tokens)
    return NameRule(
        query_words=query_words,
        negations=negations,
        stop_list=_words(params.stop_list),
        equivalents=tuple(
            (tokenize(other), tokenize(usual))
            for other, usual in params.equivalents.items()
            if tokenize(usual)
        ),
        anchors=frozenset(name for name in anchors if len(" ".join(name)) >= SHORTEST_ANCHOR),
        common_endings=frozenset(word for word, n in endings.items() if n >= params.min_endings),
        has_catalog=bool(known),
    )


def _words(phrases: Iterable[str]) -> frozenset[str]:
    return frozenset(word for phrase in phrases for word in tokenize(phrase))


def _strip(tokens: Tokens, query_words: frozenset[str], negations: frozenset[str]) -> Tokens:
    while len(tokens) > 1 and tokens[-1] in query_words and tokens[-2] not in negations:
        tokens = tokens[:-1]
    return tokens


def _with_shared_endings(
    names: Sequence[Tokens], query_words: frozenset[str], negations: frozenset[str]
) -> frozenset[str]:
    """Add to `query_words` each word that ends nearly every name.

    It repeats, so that names that all end in "indian dish" lose "dish" and then "indian". A word
    that some name negates, as in "no tumor", is what the labels are about, so it is not added.
    """
    while True:
        stripped = [_strip(name, query_words, negations) for name in names]
        longer = [name for name in stripped if len(name) > 1]
        endings = Counter(name[-1] for name in longer)
        shared = {word for word, n in endings.items() if n >= QUERY_WORD_SHARE * len(names)}
        shared -= {name[-1] for name in longer if name[-2] in negations}
        if not shared:
            return query_words
        query_words |= shared
