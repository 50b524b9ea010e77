"""The models that run without torch: where their weights are, and how they see an image."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from rennet.base.errors import RennetError
from rennet.encoders.engine import ImageSide, TextSide
from rennet.encoders.portable.checkpoints import Checkpoint, clip_images, clip_text, dinov2_images
from rennet.encoders.portable.graph import image_network, text_network
from rennet.encoders.stored_weights import EncoderName, Preparation, downloading
from rennet.images.helper_tasks import square
from rennet.project.cache import file_digest


@dataclass(frozen=True)
class Clip:
    """OpenAI's CLIP ViT-B/32."""

    name: EncoderName

    repository, filename = "timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors"
    sha256 = "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31"
    width, side, preparation = 512, 224, Preparation(quick_gelu=True)

    def images(self, stored: Checkpoint, exact: bool) -> ImageSide[NDArray[Any]]:
        how = self.preparation
        network = image_network(*clip_images(stored, self.side, how.mean, how.std), exact)
        return ImageSide(self.side, square, how.square_arguments(self.side), network)

    def text(self, stored: Checkpoint, exact: bool) -> TextSide[NDArray[Any]]:
        from rennet.encoders.portable.tokens import clip_tokenizer

        words, positions = stored["token_embedding.weight"], stored["positional_embedding"]
        network = text_network(clip_text(stored), exact)
        return TextSide(
            clip_tokenizer(len(positions)),
            lambda ids: network(words[ids] + positions[: ids.shape[1]]),
            logit_scale=100,
        )


@dataclass(frozen=True)
class Dinov2:
    """DINOv2-S, for images of `side` pixels."""

    name: EncoderName
    side: int

    repository, filename = "timm/vit_small_patch14_dinov2.lvd142m", "model.safetensors"
    sha256 = "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081"
    width, patch, preparation = 384, 14, None
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    @property
    def square_arguments(self) -> tuple[int, int, bool, str]:
        """For `square`. Coarser decoding costs 0.001 of cosine on photographs of 512 pixels."""
        return 2 * self.side, self.side, False, "bicubic"

    def images(self, stored: Checkpoint, exact: bool) -> ImageSide[NDArray[Any]]:
        network = image_network(*dinov2_images(stored, self.side, self.mean, self.std), exact)
        return ImageSide(self.side, square, self.square_arguments, network)


Model = Clip | Dinov2


def portable_model(name: EncoderName) -> Model | None:
    """The model that `name` stands for, if its features were measured to be accurate in 8 bits."""
    if name.model in ("ViT-B-32-quickgelu", "ViT-B-32") and name.pretrained == "openai":
        return Clip(name)
    if f"timm/{name.model}" == Dinov2.repository and name.size and name.size % Dinov2.patch == 0:
        return Dinov2(name, name.size)
    return None


def weights_file(model: Model) -> Path:
    """The file that open_clip or timm would load. It is downloaded if necessary."""
    from huggingface_hub import hf_hub_download

    tag = f" ({model.name.pretrained})" if model.name.pretrained else ""
    with downloading(f"The weights of {model.name.model}{tag}"):
        file = Path(hf_hub_download(model.repository, model.filename))
    if file_digest(file) != model.sha256:
        raise RennetError(
            f"The download of {model.name.model} is damaged: it has the wrong checksum.",
            f"Delete {file.resolve()}, and run again.",
        )
    return file
