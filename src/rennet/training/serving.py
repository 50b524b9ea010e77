"""The model that `predict` and `export-model` hand over: a cell, in raw or canonical labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rennet.base.arrays import Bools, Floats
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.gain.class_map import ClassMap
from rennet.gain.rescoring import pool
from rennet.images.reading import Source
from rennet.merges.tables import read_merge_map
from rennet.project.formats import require
from rennet.project.paths import MERGE_MAP, RUNS, Project
from rennet.training.cells import DESCRIPTION, cell_name, read_confidence, read_description
from rennet.training.choosing import default_cell, has_merged_labels
from rennet.training.confidence import Confidence
from rennet.training.inference import run_cell


@dataclass(frozen=True)
class Served:
    """A cell that is ready to answer.

    With a `class_map`, its raw classes are summed to canonical ones. A cell of an earlier release
    has no `confidence`. `moved_to` is where the encoder's weights file may be now.

    A fine-tuned network may leave `unknown` to a `probe`, whose frozen encoders tell subjects apart
    far better than its own features do.
    """

    folder: Path
    description: dict[str, Any]
    confidence: Confidence | None
    class_map: ClassMap | None
    moved_to: Path
    probe: "Served | None" = None

    @staticmethod
    def of(
        project: Project, cell: str | None, labels: str | None, unknown_from: str = "probe"
    ) -> "Served":
        """Open the named `cell`, or else the one that is best on val, and say which it is."""
        if labels not in (None, "raw", "canonical"):
            raise RennetError(f"labels is {labels!r}.", "Give raw or canonical.")
        if unknown_from not in ("probe", "own"):
            raise RennetError(f"unknown_from is {unknown_from!r}.", "Give probe or own.")
        folder = _cell_folder(project, cell, labels)
        description = read_description(folder)
        if labels == "raw" and has_merged_labels(project, description):
            raise RennetError(
                f"{folder.name} was trained on canonical labels, so it can't give raw ones.",
                "Name a cell of the raw arm, or leave --labels out.",
            )
        class_map = None
        if labels == "canonical" and description.get("arm", "raw") == "raw":
            class_map = _class_map(project, folder.name, description["classes"])
        if cell is None:
            note(f"The model is {folder.name}. --cell chooses another.")
            if labels is None and has_merged_labels(project, description):
                note(f"{folder.name} gives merged labels. For the raw ones, give --labels raw.")
        if not (confidence := read_confidence(folder, description)):
            note(
                f"{folder.name} is from an earlier Rennet, so it is not calibrated and gives no "
                "`unknown`. For both, run `rennet upgrade`, then `dvc repro`."
            )
        moved_to = project / project.params.embed.pretrained
        probe = None
        if confidence and "encoder" not in description and unknown_from == "probe":
            probe = _probe_beside(project, description["arm"], moved_to)
        if probe:
            note(
                f"`unknown` comes from the encoders of {probe.folder.name}. `--unknown-from own` "
                "is smaller and faster, but misses more."
            )
        return Served(folder, description, confidence, class_map, moved_to, probe)

    @property
    def classes(self) -> list[str]:
        return self.class_map.names if self.class_map else list(self.description["classes"])

    def answer(self, images: Mapping[str, Source]) -> tuple[Floats, Bools | None]:
        """The probabilities of `images`, which are keyed by MD5, and which are like no class."""
        probs, features = run_cell(self.folder, images, self.moved_to)
        if self.probe:
            return self.finish(probs), self.probe.answer(images)[1]
        return self.finish(probs), self.confidence.unknown(features) if self.confidence else None

    def finish(self, probs: Floats) -> Floats:
        """Calibrate the cell's own probabilities, and sum them to `classes`."""
        if self.confidence:
            probs = self.confidence.calibrated(probs)
        return pool(probs, self.class_map.canonical_of) if self.class_map else probs


def _cell_folder(project: Project, cell: str | None, labels: str | None) -> Path:
    if cell is None:
        return require(project / RUNS / default_cell(project, labels))
    trained = sorted(path.parent.name for path in require(project / RUNS).glob(f"*/{DESCRIPTION}"))
    if Path(cell).name not in trained:
        raise RennetError(f"There is no cell {cell!r}.", f"Choose one of: {', '.join(trained)}.")
    return project / RUNS / Path(cell).name


def _probe_beside(project: Project, arm: str, moved_to: Path) -> Served | None:
    """The probe of this arm, or else another that the params name, if it can tell `unknown`."""
    for name in sorted(project.params.probe.arms, key=lambda name: name != arm):
        folder = project / RUNS / cell_name("probe", name)
        if (folder / DESCRIPTION).exists():
            description = read_description(folder)
            if confidence := read_confidence(folder, description):
                return Served(folder, description, confidence, None, moved_to)
    return None


def _class_map(project: Project, cell: str, classes: list[str]) -> ClassMap:
    merges = read_merge_map(project / MERGE_MAP)
    if missing := set(classes) - set(merges["raw"]):
        raise RennetError(
            f"{cell} knows labels that the archive now lacks: {some(sorted(missing))}.",
            "Train it again with `dvc repro`, or ask for raw labels.",
        )
    return ClassMap.of(classes, merges)
