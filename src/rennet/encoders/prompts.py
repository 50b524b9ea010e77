"""The text prompts for a class under each of the paper's zero-shot protocols."""

from collections.abc import Sequence

# The paper uses eight templates and does not list them. These are ours.
TEMPLATES = (
    "a photo of {name}",
    "a close-up photo of {name}",
    "a cropped photo of {name}",
    "a good photo of {name}",
    "a bright photo of {name}",
    "a low resolution photo of {name}",
    "a product photo of {name}",
    "an image of {name}",
)
# The fourth protocol, `canonical`, pools the ensemble's scores over merged classes.
PROTOCOLS = ("single", "ensemble", "cleaned")


def prompts(
    labels: Sequence[str], cleaned: Sequence[str], domain_template: str
) -> dict[str, list[list[str]]]:
    """For each protocol, each class's prompts. `cleaned` has the labels without query words."""

    def filled(templates: Sequence[str], names: Sequence[str]) -> list[list[str]]:
        return [[template.replace("{name}", name) for template in templates] for name in names]

    return {
        "single": filled(TEMPLATES[:1], labels),
        "ensemble": filled(TEMPLATES, labels),
        "cleaned": filled([domain_template], cleaned),
    }
