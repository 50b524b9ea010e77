"""What the words of a folder's name say about a split: `seg_train`, `TestSet`, `val2017`."""

import re
from dataclasses import dataclass

# Words that say nothing about a split or a class.
FILLER = r"(?:data|dataset|set|split|image|img|file|folder)s?"
STEMS = {
    "train": r"train(?:ing|val)?",
    "val": r"val(?:id(?:ation|ate|ating)?)?|dev(?:el(?:opment)?)?",
    "test": r"test(?:ing)?",
    # The test set, or else val if the archive has a test set too.
    "held_out": r"eval(?:uation)?|h[eo]ldout",
    "unlabelled": r"pred(?:ict(?:ion)?s?)?|infer(?:ence)?|unlabell?ed",
}
PATTERNS = {role: re.compile(rf"(?:{stem})(?:{FILLER})?") for role, stem in STEMS.items()}
# The role of a name with words of two roles, such as `train_val`. Any other mixture has none.
MIXTURES = {
    frozenset(["train", "val"]): "train",
    frozenset(["val", "test"]): "test",
    frozenset(["held_out", "test"]): "test",
    frozenset(["unlabelled", "test"]): "test",
}
# Runs of digits, and runs of letters cut where a capital follows a small letter.
WORD = re.compile(r"(?i:h[eo]ld[ _-]?out)|\d+|(?:(?<![a-z])[A-Z]|[^\W\d_A-Z])+|[A-Z][^\W\d_A-Z]*")


@dataclass(frozen=True)
class SplitName:
    """The `role` that a name gives its folder, if any, and the `rest` of the name as it is spelled.

    `rest` is empty if the name's other words are all `FILLER`.
    """

    role: str | None
    rest: str


def read_split_name(name: str) -> SplitName:
    """Find the words that name a split.

    >>> read_split_name("TrainingSet2"), read_split_name("test_Blue Tit")
    (SplitName(role='train', rest='2'), SplitName(role='test', rest='Blue Tit'))
    >>> read_split_name("valley").role
    """
    roles, others = set(), []
    for match in WORD.finditer(name):
        word = re.sub("[ _-]", "", match[0].casefold())
        word_roles = {role for role, pattern in PATTERNS.items() if pattern.fullmatch(word)}
        roles |= word_roles
        if not word_roles and not re.fullmatch(FILLER, word):
            others.append(match)
    role = next(iter(roles)) if len(roles) == 1 else MIXTURES.get(frozenset(roles))
    return SplitName(role, name[others[0].start() : others[-1].end()] if others else "")
