"""CLIP's tokenizer. It reads open_clip's vocabulary, since importing open_clip takes seconds."""

import gzip
import html
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path

import ftfy
import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

VOCABULARY, MERGES = "open_clip/bpe_simple_vocab_16e6.txt.gz", 48894
WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
WORD_END = "</w>"


def clip_tokenizer(longest: int) -> Callable[[list[str]], list[NDArray[np.int64]]]:
    """A function from texts to their ids, from the start token to the end token, unpadded."""
    file = Path(str(distribution("open_clip_torch").locate_file(VOCABULARY)))
    lines = gzip.decompress(file.read_bytes()).decode().split("\n")[1 : MERGES + 1]
    merges = [(first, second) for first, second in map(str.split, lines)]
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    pieces = [*letters, *(letter + WORD_END for letter in letters), *map("".join, merges)]
    ids = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(ids, merges, end_of_word_suffix=WORD_END))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(WORDS), "removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )

    def tokenize(text: str) -> NDArray[np.int64]:
        clean = html.unescape(html.unescape(ftfy.fix_text(text))).lower()
        return np.array([len(pieces), *tokenizer.encode(clean).ids[: longest - 2], len(pieces) + 1])

    return lambda texts: [tokenize(text) for text in texts]
