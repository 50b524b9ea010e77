"""Plain names for the codes in Rennet's tables, and what each means."""

import polars as pl

# Each label space, arm and baseline: its name, and what it is.
SETTINGS = {
    "one_encoder": (
        "one encoder, scraped",
        "As scraped, but on the first encoder's features alone.",
    ),
    "scraped": ("scraped", "Trained on the archive as it came, less what would leak into test."),
    "deduplicated": ("without copies", "As scraped, without copies and label conflicts."),
    "on_topic": ("without junk", "As without copies, less the off-topic and filtered images."),
    "under_cap": ("under the cap", "As without junk, with at most split.cap images to a label."),
    "raw": ("raw labels", "Trained and scored on the archive's own labels, none of them merged."),
    "argmax_mapped": (
        "top label merged",
        "Trained on raw labels. Its likeliest label is replaced by that label's merged class.",
    ),
    "rescored": (
        "rescored",
        "Trained on raw labels. Its probabilities are summed within each merged class.",
    ),
    "retrained": ("retrained", "Trained and scored on the merged (canonical) classes."),
    "cleansed": ("cleansed", "Retrained, without the images whose label is probably wrong."),
    "random_removal": (
        "random removal",
        "Retrained, without as many random images as cleansing removes.",
    ),
    "balanced": ("balanced", "Retrained, with the loss weighted so that classes count equally."),
    "capped": ("capped", "Retrained, with no class larger than the largest raw one."),
}
NAMES = {code: name for code, (name, _) in SETTINGS.items()}
ZERO_SHOT = {
    "zero_shot single": "zero-shot, one prompt",
    "zero_shot ensemble": "zero-shot, several prompts",
    "zero_shot cleaned": "zero-shot, names without query words",
    "zero_shot canonical": "zero-shot, merged classes",
}
# The two kinds of random merge.
NULLS = {"matched": "the same labels, regrouped", "permute-all": "as many labels, from all"}
TERMS = {
    "probe": "The model that Rennet trains by default: logistic regression on frozen features.",
    "top-1": "The share of images whose likeliest class is their label.",
    "macro recall": "The mean of each class's top-1, so that small classes count as much as large.",
    "point": "One percentage point of top-1.",
    "95% interval": "The range that other images from the same source would plausibly give.",
    "cross-validated": "Train and val images, predicted by a probe that did not train on them.",
    "true": "By your answers on the test images. Its interval is for those images alone.",
    "scene": "Photographs of one subject from one shoot. They stay in one split.",
    "doubt": "The estimated probability that an image's label is wrong.",
}


def setting_name(model: str, space: str) -> str:
    """Name a model in a label space or an arm.

    >>> setting_name("probe", "argmax_mapped")
    'probe, top label merged'
    """
    return f"{model}, {NAMES.get(space, space)}"


def in_words(column: str) -> pl.Expr:
    """Replace the codes in a result table's column of models, arms or both with their names."""
    last_words = {f" {code}\n": f", {name}" for code, name in NAMES.items()}
    text = (pl.col(column).replace(ZERO_SHOT | NAMES) + "\n").str.replace_many(last_words)
    return text.str.strip_suffix("\n").str.replace("canonical, beside,", "retrained, beside")
