"""The paper's zero-shot protocols, as the prompts that each gives a class."""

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
# The fourth protocol, `canonical`, reads the ensemble's scores in the merged labels.
PROTOCOLS = ("single", "ensemble", "cleaned")
# The temperature of OpenAI's CLIP.
LOGIT_SCALE = 100


def prompts(
    labels: Sequence[str], cleaned: Sequence[str], domain_template: str
) -> dict[str, list[list[str]]]:
    """For each protocol, each class's prompts. `cleaned` names have no query words."""

    def filled(templates: Sequence[str], names: Sequence[str]) -> list[list[str]]:
        return [[template.replace("{name}", name) for template in templates] for name in names]

    return {
        "single": filled(TEMPLATES[:1], labels),
        "ensemble": filled(TEMPLATES, labels),
        "cleaned": filled([domain_template], cleaned),
    }
