"""Zero-shot scores for the kinds of picture that a web search returns: photographs, logos and more.

No kind is junk in itself. `off_topic` compares each image with the archive's usual kind.
"""

import numpy as np
from scipy.special import logsumexp

from rennet.base.arrays import Bools, Floats
from rennet.config import Embed
from rennet.encoders.encoder import NoTextError
from rennet.encoders.zero_shot import BLOCK, likeness, zero_shot_weights
from rennet.numerics.slicing import stack_slices

KINDS = {
    "photograph": (
        "a photo",
        "a photograph",
        "a close-up photo",
        "a real photo of a scene",
        "an action photo",
        "a photo of an object",
        "a photo of an animal",
        "a photo of food",
        "a photo taken outdoors",
        "a photo taken indoors",
        "a blurry photo",
    ),
    "logo": ("a logo", "an icon", "a badge or an emblem", "a brand logo on a plain background"),
    "text": (
        "a page of text",
        "a poster with large text",
        "a banner advertisement",
        "a book cover",
        "a title slide with words",
    ),
    "screenshot": (
        "a screenshot of a website",
        "a screenshot of a video game",
        "a screenshot of an app",
    ),
    "drawing": (
        "a drawing",
        "a cartoon",
        "clip art",
        "a vector illustration",
        "a painting",
        "a silhouette graphic",
        "a 3d rendering",
    ),
    "diagram": ("a diagram", "a chart", "a map", "an infographic", "a table of numbers"),
    "product": (
        "a product in packaging",
        "a box with a printed label",
        "merchandise for sale on a white background",
    ),
    "people": (
        "a portrait of a person",
        "a headshot",
        "people posing for the camera",
        "a press conference",
        "a selfie",
    ),
    "placeholder": (
        "a blank image",
        "an image not found placeholder",
        "a placeholder that says no image available",
    ),
}


def kind_logits(features: Floats, params: Embed) -> Floats | None:
    """Each image's logit for each of `KINDS`, less their mean. None if the encoder has no text."""
    prompts = {kind: [[phrase] for phrase in phrases] for kind, phrases in KINDS.items()}
    try:
        weights = zero_shot_weights(prompts, params)
    except NoTextError:
        return None

    def of_block(rows: slice) -> Floats:
        block = features[rows].astype(np.float32)
        logits = np.column_stack([logsumexp(likeness(block, w), axis=1) for w in weights.values()])
        return np.asarray(logits - logits.mean(axis=1, keepdims=True))

    return stack_slices(of_block, len(features), BLOCK)


def are_photographs(logits: Floats) -> Bools:
    """Which images are most like a kind that comes from a camera."""
    from_camera = np.isin(list(KINDS), ["photograph", "product", "people"])
    return np.asarray(from_camera[logits.argmax(axis=1)])
