"""A clause that explains each `reason` in the ledger, for the report, `explain` and the card."""

from rennet.project.fates import SPLITS

REASONS = {
    "drawn": "its scene was drawn for this split",
    "archive_split": "the archive put it in this split",
    "pinned": "curation/split.csv pins it there",
    "confirmed": "you confirmed its label",
    "relabelled": "you gave it another label",
    "system_file": "it was made by a system or a tool",
    "cannot_open": "it could not be opened",
    "empty_file": "it is empty",
    "not_an_image": "it is not an image",
    "damaged_image": "it is cut off or damaged",
    "too_large": "it is too large to read",
    "no_label": "it lies outside every class folder",
    "low_quality": "it has a flag that quality.drop names",
    "filtered": "the filter did not want it",
    **{f"copy_of_{s}": f"it is a copy of an image in {s}" for s in SPLITS},
    **{f"scene_of_{s}": f"it shares a scene with one pinned in {s}" for s in SPLITS},
    "duplicate": "the same label holds a better copy",
    "placeholder": "it is in so many classes that it must be a placeholder",
    "label_conflict": "its photograph lies under several classes",
    "small_class": "its class has too few photographs",
    "over_cap": "its label has more than split.cap images",
    "overlaps_other_split": "it and an image in another split are a collage and its part",
    "wrong_label": "you said that its label is wrong",
    "cleansed": "the classifiers doubt its label",
}
