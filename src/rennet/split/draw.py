"""Drawing scenes into train, val and test: stratified, steady, and blind to the order of files."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from rennet.numerics.stable_random import stable_random

# The order in which a class with few scenes fills the splits.
FILL_ORDER = ("train", "test", "val")
# A scene of more than this many times a held-out split's size stays in train, or its class could
# be left with little to train on. The other scenes are drawn more often to make up for it.
OVERFILL = 2
# Scenes go back to train until it has this much of its share of the class.
LEAST_TRAIN = 0.5


def draw_scenes(
    images: Iterable[tuple[str, str]], shares: Mapping[str, float], seed: int
) -> dict[str, str]:
    """Give each scene a split. `images` holds (scene, label) pairs, one per image.

    `shares` holds the share of `val`, of `test`, or of both. Each class lines its scenes up by
    lot, with test at one end and val at the other. A new scene therefore moves only a scene that
    stood at a boundary, and train lies between the two so that their boundaries move apart.
    """
    labels_of: dict[str, Counter[str]] = defaultdict(Counter)
    for scene, label in images:
        labels_of[scene][label] += 1
    order = sorted(labels_of, key=lambda scene: stable_random(seed, scene))

    sizes_of: dict[str, dict[str, int]] = defaultdict(dict)
    for scene in order:
        for label, size in labels_of[scene].items():
            sizes_of[label][scene] = size
    too_large_for = _too_large(sizes_of, shares)
    # A scene under several labels stands in the line of the one that has most of it.
    line_of = {
        scene: min(own, key=lambda label: (-own[label], stable_random(seed, scene, label)))
        for scene, own in labels_of.items()
    }

    split_of = dict.fromkeys(order, "train")
    for label, sizes in sizes_of.items():
        drawn = {scene: size for scene, size in sizes.items() if scene not in too_large_for}
        stretch = min(
            sum(sizes.values()) / max(sum(drawn.values()), 1), 1 / (sum(shares.values()) or 1)
        )
        line = [
            (one, size, stable_random(seed, one))
            for one, size in drawn.items()
            if line_of[one] == label
        ]
        stretched = {split: stretch * share for split, share in shares.items()}
        # Rounding at a point of the class's own keeps the shares right over many small classes.
        split_of |= _cut_line(line, stretched, stable_random(seed, "rounding", label))
    for _, sizes in sorted(sizes_of.items()):
        _keep_enough_in_train(split_of, sizes, 1 - sum(shares.values()), seed)

    splits = [split for split in FILL_ORDER if split == "train" or split in shares]
    labels = {scene: sorted(labels_of[scene]) for scene in order}
    _fill_gaps(split_of, labels, splits, too_large_for)
    return split_of


def _too_large(
    sizes_of: Mapping[str, Mapping[str, int]], shares: Mapping[str, float]
) -> dict[str, set[str]]:
    """The scenes that would overfill a held-out split, each with the classes whose split it is."""
    too_large_for = defaultdict(set)
    for label, sizes in sizes_of.items():
        largest = max(1, OVERFILL * sum(sizes.values()) * max(shares.values(), default=1))
        for scene, size in sizes.items():
            if size > largest:
                too_large_for[scene].add(label)
    return dict(too_large_for)


def _cut_line(
    line: list[tuple[str, int, float]], shares: Mapping[str, float], rounding: float
) -> dict[str, str]:
    """One class's held-out scenes, given each scene's name, size and lot, in the order of the lots.

    Lone photographs are spaced evenly, which makes their shares exact. A scene of several goes by
    its lot alone, or any change to it would push others across a boundary.
    """
    lone = sum(size == 1 for _, size, _ in line)
    split_of, before = {}, 0
    for scene, size, own_lot in line:
        position = (before + rounding) / lone if size == 1 else own_lot
        before += size == 1
        if position < shares.get("test", 0):
            split_of[scene] = "test"
        elif position >= 1 - shares.get("val", 0):
            split_of[scene] = "val"
    return split_of


def _keep_enough_in_train(
    split_of: dict[str, str], sizes: Mapping[str, int], share: float, seed: int
) -> None:
    """Move one class's scenes of several images back, those nearest to train in the line first."""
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
    """Move scenes until a class with n scenes is in the first n of `splits`.

    A move may empty a split for another class only if that class can be mended in turn, and may
    not overfill another's. Classes that share nearly all of their few scenes can make this
    impossible, and then keep their gap.
    """
    scenes_of, in_train_only = defaultdict(list), set()
    for scene, labels in labels_of.items():
        for label in labels:
            if too_large_for.get(scene, set()) - {label}:
                in_train_only.add(label)
            else:
                scenes_of[label].append(scene)
    held = Counter((label, split_of[scene]) for scene in labels_of for label in labels_of[scene])

    def gaps(label: str) -> list[str]:
        fillable = len(scenes_of[label]) + (label in in_train_only)
        return [split for split in splits[:fillable] if not held[label, split]]

    def move(scene: str, split: str) -> None:
        for label in labels_of[scene]:
            held[label, split_of[scene]] -= 1
            held[label, split] += 1
        split_of[scene] = split

    def fill(label: str, split: str, moves: list[tuple[str, str]], depth: int) -> bool:
        """Try each scene, those of train and of this class alone first. `moves` is the undo log."""
        candidates = scenes_of[label][:: 1 if split == "test" else -1]
        for scene in sorted(candidates, key=lambda s: (len(labels_of[s]), split_of[s] != "train")):
            if any(scene == moved for moved, _ in moves):
                continue
            mark, source = len(moves), split_of[scene]
            moves.append((scene, source))
            move(scene, split)
            if all(
                source not in gaps(other) or (depth > 0 and fill(other, source, moves, depth - 1))
                for other in labels_of[scene]
            ):
                return True
            while len(moves) > mark:
                move(*moves.pop())
        return False

    for depth in range(3):
        for label in sorted(scenes_of):
            for split in gaps(label):
                if not held[label, split]:
                    fill(label, split, [], depth)
