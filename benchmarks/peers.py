"""Time Rennet beside its peers on one scrape: `python benchmarks/peers.py FOLDER [WORK...]`.

Every contender gets the same files, all cores and an empty cache.
"""

import sys
from pathlib import Path

from peer_hashes import grouping, hashing
from peer_models import embedding, finetuning, probing
from peer_pipeline import pipeline

if __name__ == "__main__":
    works = {w.__name__: w for w in (hashing, grouping, embedding, finetuning, probing, pipeline)}
    print("| work | Rennet | peers | speed-up | agreement |\n|---|---|---|---|---|")
    for name in sys.argv[2:] or works:
        works[name](Path(sys.argv[1]).resolve())
