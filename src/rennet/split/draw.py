"""Draw whole scenes into train, val and test at random, stratified by label.

The draw is stable: it does not depend on the order of the files, and adding images moves few of the
old ones. For that, each scene's random number comes from a hash of its name and the seed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from rennet.numerics.stable_random import stable_random

# A class with one scene has only train, one with two has test too, and val needs a third.
FILL_ORDER = ("train", "test", "val")
# A scene stays in train if it has more than this many times the images that its class should have
# in a held-out split. Otherwise the class could be left with little to train on. Its other scenes
# are held out more often to make up for it.
OVERFILL = 2
# Scenes are moved back to train until a class has this fraction of the training images that it
# should have.
LEAST_TRAIN = 0.5


def draw_scenes(
    images: Iterable[tuple[str, str]], shares: Mapping[str, float], seed: int
) -> dict[str, str]:
    """Give each scene a split. `images` holds (scene, label) pairs, one per image.

    `shares` holds the share of `val`, of `test`, or of both. Each class sorts its scenes by their
    random numbers, and gives the first to test, the last to val, and those between to train. So a
    new scene can only move one that was next to a boundary. Train is in the middle so that the two
    boundaries move independently.
    """
    labels_of: dict[str, dict[str, int]] = defaultdict(dict)
    for scene, label in images:
        counts = labels_of[scene]
        counts[label] = counts.get(label, 0) + 1
    number_of = {scene: stable_random(seed, scene) for scene in labels_of}
    order = sorted(number_of, key=number_of.__getitem__)

    sizes_of: dict[str, dict[str, int]] = defaultdict(dict)
    for scene in order:
        for label, size in labels_of[scene].items():
            sizes_of[label][scene] = size
    too_large_for = _too_large(sizes_of, shares)
    # A scene with several labels is drawn with the label that most of its images have.
    main_label = {
        scene: min(counts, key=lambda label: (-counts[label], stable_random(seed, scene, label)))
        for scene, counts in labels_of.items()
        if len(counts) > 1
    }

    split_of = dict.fromkeys(order, "train")
    for label, sizes in sizes_of.items():
        eligible = {scene: size for scene, size in sizes.items() if scene not in too_large_for}
        boost = min(
            sum(sizes.values()) / max(sum(eligible.values()), 1), 1 / (sum(shares.values()) or 1)
        )
        ranked = [
            (scene, size, number_of[scene])
            for scene, size in eligible.items()
            if main_label.get(scene, label) == label
        ]
        boosted = {split: boost * share for split, share in shares.items()}
        # Each class rounds at a random offset, so the shares come out right over many small
        # classes.
        split_of |= _hold_out(ranked, boosted, stable_random(seed, "rounding", label))
    for _, sizes in sorted(sizes_of.items()):
        _keep_enough_in_train(split_of, sizes, 1 - sum(shares.values()), seed)

    splits = [split for split in FILL_ORDER if split == "train" or split in shares]
    if any(len({split_of[scene] for scene in sizes}) < len(splits) for sizes in sizes_of.values()):
        labels = {scene: sorted(labels_of[scene]) for scene in order}
        _fill_gaps(split_of, labels, splits, too_large_for)
    return split_of


def _too_large(
    sizes_of: Mapping[str, Mapping[str, int]], shares: Mapping[str, float]
) -> dict[str, set[str]]:
    """Find the scenes that are too large to hold out, each with the classes for which it is."""
    too_large_for = defaultdict(set)
    for label, sizes in sizes_of.items():
        largest = max(1, OVERFILL * sum(sizes.values()) * max(shares.values(), default=1))
        for scene, size in sizes.items():
            if size > largest:
                too_large_for[scene].add(label)
    return dict(too_large_for)


def _hold_out(
    ranked: list[tuple[str, int, float]], shares: Mapping[str, float], rounding: float
) -> dict[str, str]:
    """Choose one class's test and val scenes.

    `ranked` holds each scene's name, size and random number, sorted by that number. Each scene gets
    a position from 0 to 1. Scenes of one image are spaced evenly, which makes their shares exact. A
    larger scene's position is its random number, so that a change in its size pushes no other scene
    across a boundary.
    """
    singles = sum(size == 1 for _, size, _ in ranked)
    split_of, singles_before = {}, 0
    for scene, size, random_number in ranked:
        position = (singles_before + rounding) / singles if size == 1 else random_number
        singles_before += size == 1
        if position < shares.get("test", 0):
            split_of[scene] = "test"
        elif position >= 1 - shares.get("val", 0):
            split_of[scene] = "val"
    return split_of


def _keep_enough_in_train(
    split_of: dict[str, str], sizes: Mapping[str, int], share: float, seed: int
) -> None:
    """Move held-out scenes back to train, if one class has too few images there.

    Only scenes of several images move, and first those whose random numbers are nearest the middle.
    """
    missing = LEAST_TRAIN * sum(sizes.values()) * share
    missing -= sum(size for scene, size in sizes.items() if split_of[scene] == "train")
    held_out = [scene for scene, size in sizes.items() if size > 1 and split_of[scene] != "train"]
    for scene in sorted(held_out, key=lambda scene: abs(stable_random(seed, scene) - 0.5)):
        if missing > 0:
            split_of[scene] = "train"
            missing -= sizes[scene]


def _fill_gaps(
    split_of: dict[str, str],
    labels_of: dict[str, list[str]],
    splits: list[str],
    too_large_for: Mapping[str, set[str]],
) -> None:
    """Move scenes, in place, so that each class is in as many splits as its scenes allow.

    The splits are filled in the order of `splits`.
    This is a backtracking search. A move may empty a split for another class only if a further move
    can refill it. A scene that is too large for another class never moves. Classes that share
    nearly all of their few scenes can make this impossible, and then keep their gap.
    """
    scenes_of, in_train_only = defaultdict(list), set()
    for scene, labels in labels_of.items():
        for label in labels:
            if too_large_for.get(scene, set()) - {label}:
                in_train_only.add(label)
            else:
                scenes_of[label].append(scene)
    scene_counts = Counter(
        (label, split_of[scene]) for scene in labels_of for label in labels_of[scene]
    )

    def gaps(label: str) -> list[str]:
        fillable = len(scenes_of[label]) + (label in in_train_only)
        return [split for split in splits[:fillable] if not scene_counts[label, split]]

    def move(scene: str, split: str) -> None:
        for label in labels_of[scene]:
            scene_counts[label, split_of[scene]] -= 1
            scene_counts[label, split] += 1
        split_of[scene] = split

    def fill(label: str, split: str, moves: list[tuple[str, str]], depth: int) -> bool:
        """Move one of the label's scenes to `split`, and return whether that worked.

        Scenes with fewer labels are tried first, and then those in train. `moves` is the undo log,
        and `depth` limits the chain of further moves.
        """
        candidates = scenes_of[label][:: 1 if split == "test" else -1]
        for scene in sorted(candidates, key=lambda s: (len(labels_of[s]), split_of[s] != "train")):
            if any(scene == moved for moved, _ in moves):
                continue
            undo_to, source = len(moves), split_of[scene]
            moves.append((scene, source))
            move(scene, split)
            if all(
                source not in gaps(other) or (depth > 0 and fill(other, source, moves, depth - 1))
                for other in labels_of[scene]
            ):
                return True
            while len(moves) > undo_to:
                move(*moves.pop())
        return False

    for depth in range(3):
        for label in sorted(scenes_of):
            for split in gaps(label):
                if not scene_counts[label, split]:
                    fill(label, split, [], depth)
